//! Removes whatever no result, check or draw depends on.

use crate::ir::{Block, Buf, Graph, Node, Pass, Plain, Program, Rewriter, Stmt, Storage, walk};

pub fn sweep(mut program: Program) -> Program {
    let mut graph = Graph::new(&program);
    let root = graph.node();
    let mut marker = Marker { program: &program, graph, compounds: Vec::new() };
    marker.block(&program.body, root, root);
    let Marker { mut graph, compounds, .. } = marker;
    for (number, def) in program.bufs.iter().enumerate() {
        if matches!(def.storage, Storage::Output | Storage::Gradient) {
            graph.edge(root, Buf(number as u32));
        }
    }
    graph.search(root);
    retain(&mut program.body, &graph, &mut compounds.into_iter());
    program
}

/// Renumbers the variables and buffers that are still in use, and frees the data of the rest.
pub fn compact(program: &Program) -> Program {
    let mut used = vec![false; program.bufs.len()];
    walk(&program.body, &mut |stmt| {
        let routine_input = match *stmt {
            Stmt::Routine { input, .. } => Some(input),
            _ => None,
        };
        for buf in [stmt.reads(program), stmt.writes(), routine_input].into_iter().flatten() {
            used[buf.at()] = true;
        }
    });
    let mut rewriter = Rewriter::keeping(program, |buf| {
        let owned = matches!(program.buf(buf).storage, Storage::Scratch | Storage::Constant(_));
        used[buf.at()] || !owned
    });
    Plain.block(&mut rewriter, &program.body);
    rewriter.builder.finish()
}

/// Draws an edge from each thing to all that it needs.
struct Marker<'a> {
    program: &'a Program,
    graph: Graph,
    /// A node for each branch, loop and probe, in the order of a walk.
    compounds: Vec<Node>,
}

impl Marker<'_> {
    /// `parent` is the statement around the block. `observer` sees its checks and draws.
    fn block(&mut self, block: &Block, parent: Node, observer: Node) {
        for stmt in block {
            let node = match *stmt {
                Stmt::Let(var) => var.into(),
                Stmt::If(_) | Stmt::Loop(_) | Stmt::Probe { .. } => {
                    self.compound(stmt, parent, observer);
                    continue;
                }
                _ => {
                    let node = stmt.writes().map_or(observer, Node::from);
                    self.graph.edge(node, parent);
                    if stmt.draws() {
                        self.graph.edge(observer, node);
                    }
                    node
                }
            };
            stmt.for_each_use(self.program, |var| self.graph.edge(node, var));
            if let Some(buf) = stmt.reads(self.program) {
                self.graph.edge(node, buf);
            }
        }
    }

    fn compound(&mut self, stmt: &Stmt, parent: Node, mut observer: Node) {
        let graph = &mut self.graph;
        let node = graph.node();
        self.compounds.push(node);
        graph.edge(node, parent);
        match stmt {
            Stmt::If(branch) => {
                graph.edge(node, branch.test);
                for phi in &branch.phis {
                    graph.edge(phi.out, node);
                    graph.edge(phi.out, phi.then);
                    graph.edge(phi.out, phi.otherwise);
                }
            }
            Stmt::Loop(repeat) => {
                repeat.exit.iter().chain([&repeat.count]).for_each(|&var| graph.edge(node, var));
                for carry in &repeat.carries {
                    graph.edge(carry.out, node);
                    graph.edge(carry.out, carry.var);
                    graph.edge(carry.var, carry.init);
                    graph.edge(carry.var, carry.next);
                }
            }
            Stmt::Probe { failed, .. } => {
                graph.edge(*failed, node);
                observer = node;
            }
            _ => {}
        }
        stmt.blocks().for_each(|block| self.block(block, node, observer));
    }
}

fn retain(block: &mut Block, live: &Graph, compounds: &mut impl Iterator<Item = Node>) {
    block.retain_mut(|stmt| {
        match stmt {
            Stmt::Let(var) => return live.reached(*var),
            Stmt::If(branch) => branch.phis.retain(|phi| live.reached(phi.out)),
            Stmt::Loop(repeat) => repeat.carries.retain(|carry| live.reached(carry.var)),
            Stmt::Probe { .. } => {}
            _ => return stmt.writes().is_none_or(|buf| live.reached(buf)),
        }
        let node = compounds.next().expect("a node for each compound statement");
        stmt.blocks_mut().for_each(|nested| retain(nested, live, compounds));
        live.reached(node)
    });
}
