//! A directed graph over a program's variables and buffers, for analyses that are reachability.

use super::{Buf, Op, Program, Stmt, Var, walk};

const NO_EDGE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub enum Node {
    Var(Var),
    Buf(Buf),
    /// From [`Graph::node`].
    Other(usize),
}

impl From<Var> for Node {
    fn from(var: Var) -> Node {
        Node::Var(var)
    }
}

impl From<Buf> for Node {
    fn from(buf: Buf) -> Node {
        Node::Buf(buf)
    }
}

pub struct Graph {
    vars: usize,
    /// Each node's latest edge.
    heads: Vec<u32>,
    /// Each edge's target, and the previous edge from the same node.
    edges: Vec<(u32, u32)>,
    reached: Vec<bool>,
}

impl Graph {
    pub fn new(program: &Program) -> Graph {
        let nodes = program.vars.len() + program.bufs.len();
        Graph {
            vars: program.vars.len(),
            heads: vec![NO_EDGE; nodes],
            edges: Vec::with_capacity(2 * nodes),
            reached: vec![false; nodes],
        }
    }

    /// With an edge from each value to those that it is made of, by operations that it `follows`.
    pub fn of_sources(program: &Program, follows: impl Fn(Op) -> bool) -> Graph {
        let mut graph = Graph::new(program);
        walk(&program.body, &mut |stmt| match *stmt {
            Stmt::Let(var) if follows(program.op(var)) => {
                program.op(var).operands().for_each(|operand| graph.edge(var, operand));
                stmt.reads(program).into_iter().for_each(|buf| graph.edge(var, buf));
            }
            Stmt::Store { buf, value, .. } | Stmt::AddTo { buf, value, .. } => {
                graph.edge(buf, value);
            }
            Stmt::Copy { to, from, .. } | Stmt::Routine { out: to, input: from, .. } => {
                graph.edge(to, from)
            }
            Stmt::If(ref branch) => {
                for phi in &branch.phis {
                    graph.edge(phi.out, phi.then);
                    graph.edge(phi.out, phi.otherwise);
                }
            }
            Stmt::Loop(ref repeat) => {
                for carry in &repeat.carries {
                    graph.edge(carry.out, carry.var);
                    graph.edge(carry.var, carry.init);
                    graph.edge(carry.var, carry.next);
                }
            }
            _ => {}
        });
        graph
    }

    pub fn node(&mut self) -> Node {
        self.heads.push(NO_EDGE);
        self.reached.push(false);
        Node::Other(self.heads.len() - 1)
    }

    fn number(&self, node: impl Into<Node>) -> usize {
        match node.into() {
            Node::Var(var) => var.at(),
            Node::Buf(buf) => self.vars + buf.at(),
            Node::Other(number) => number,
        }
    }

    pub fn edge(&mut self, from: impl Into<Node>, to: impl Into<Node>) {
        let (from, to) = (self.number(from), self.number(to));
        self.edges.push((to as u32, self.heads[from]));
        self.heads[from] = self.edges.len() as u32 - 1;
    }

    /// Marks all that can be reached from `start`. Edges come first.
    pub fn search(&mut self, start: impl Into<Node>) {
        let mut pending = vec![self.number(start)];
        while let Some(node) = pending.pop() {
            if std::mem::replace(&mut self.reached[node], true) {
                continue;
            }
            let mut edge = self.heads[node];
            while let Some(&(target, previous)) = self.edges.get(edge as usize) {
                pending.push(target as usize);
                edge = previous;
            }
        }
    }

    pub fn reached(&self, node: impl Into<Node>) -> bool {
        self.reached[self.number(node)]
    }
}
