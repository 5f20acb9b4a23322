//! Lists and data frames. Their structure is known at compile time, and only their numbers vary.

use std::rc::Rc;

use super::{Args, Builtin};
use crate::front::{Array, Attrs, Class, Context, List, Names, Res, Value};
use crate::host::Mode;
use crate::ir::Var;
use crate::syntax::Name;

/// A run-time index chooses among at most this many items that cannot be held as one table.
const MAX_CHOICES: usize = 64;
/// A list that compiled code makes may have this many items.
const MAX_ITEMS: usize = 100_000;

pub const BUILTINS: &[Builtin] = &[
    Builtin::pure("list", "...", |_, args| Ok(List::from_args(&args.dots()).into())),
    Builtin::pure("as.list", "x", |cx, args| {
        let x = args.value(cx, "x")?;
        Ok(if x.is_stack() { x.clone() } else { cx.as_list(x)?.into() })
    }),
    Builtin::pure("data.frame", "...= stringsAsFactors! check.names? row.names!", data_frame),
];

fn data_frame(cx: &mut Context, args: &Args) -> Res<Value> {
    let mut frame = List { class: Class::DataFrame, ..List::from_args(&args.dots()) };
    let mut columns = Vec::new();
    for (at, item) in frame.items.iter().enumerate() {
        let is_tidy = |name: &Name| {
            name.starts_with(char::is_alphabetic)
                && name.chars().all(|c| c.is_alphanumeric() || "._".contains(c))
        };
        match (item, frame.name(at).filter(is_tidy)) {
            (Value::Array(column), Some(name))
                if column.attrs.dim.is_empty() && frame.position(&name) == Some(at) =>
            {
                columns.push(column.clone());
            }
            _ => {
                return Err(cx.obstacle(
                    "it is given something other than vectors with distinct, plain names",
                ));
            }
        }
    }
    let rows = cx.common_length(&columns.iter().map(|column| &**column).collect::<Vec<_>>());
    frame.items = columns.iter().map(|column| cx.column(column, rows)).collect::<Res<_>>()?;
    Ok(frame.into())
}

impl Context<'_> {
    /// A data frame's column, recycled to its number of rows.
    fn column(&mut self, values: &Array, rows: Var) -> Res<Value> {
        let attrs = Attrs { class: values.attrs.class.clone(), ..Attrs::default() };
        if values.len == rows {
            return Ok(values.with_attrs(attrs).into());
        }
        let (zero, left_over) = (self.int(0), self.rem(rows, values.len));
        let (divides, is_shorter, is_some) =
            (self.eq(left_over, zero), self.le(values.len, rows), self.lt(zero, values.len));
        let fits = [is_shorter, is_some].into_iter().fold(divides, |all, test| self.and(all, test));
        self.insist(fits, "arguments imply differing number of rows")?;
        Ok(self
            .generate(values.mode, rows, |cx, row| cx.recycled(values, row, rows))
            .with_attrs(attrs)
            .into())
    }

    /// R's `length()`, as an Int.
    pub fn length(&mut self, x: &Value) -> Res<Var> {
        match (x, x.class()) {
            (Value::Null, _) => Ok(self.int(0)),
            (Value::Function(_), _) => Ok(self.int(1)),
            (Value::Array(stack), Class::Stack) => {
                Ok(*stack.attrs.dim.last().expect("a stack's length"))
            }
            (Value::Array(array), class) if !matches!(class, Class::Other) => Ok(array.len),
            (Value::List(list), _) => Ok(self.int(list.items.len() as i64)),
            _ => Err(self.obstacle("it is given an object that only R can measure")),
        }
    }

    /// R's `names()`.
    pub fn names(&mut self, x: &Value) -> Res<Names> {
        Ok(match x {
            Value::Array(stack) if stack.is_stack() => {
                stack.attrs.dimnames(stack.attrs.dim.len() - 1)
            }
            Value::Array(array) => array.attrs.names.clone(),
            Value::List(list) => {
                list.names.as_ref().map_or(Names::None, |names| self.names_from(names))
            }
            Value::Foreign(_) => return Err(self.obstacle("only R can look inside it")),
            _ => Names::None,
        })
    }

    /// A name for each element, empty where it has none, if all are known at compile time.
    pub fn constant_names(&mut self, array: &Array) -> Option<Vec<Name>> {
        match &array.attrs.names {
            Names::None => Some(vec!["".into(); self.known(array.len)?]),
            Names::Known(names) => self.constant_texts(names)?.into_iter().collect(),
            Names::Unknown => None,
        }
    }

    /// The number of items in a list that is about to be made.
    pub fn list_length(&self, len: Var) -> Res<usize> {
        self.at_most(len, MAX_ITEMS).ok_or_else(|| {
            self.obstacle("it makes a list whose length is huge, or only known at run time")
        })
    }

    /// R's `as.list()`.
    pub fn as_list(&mut self, x: &Value) -> Res<List> {
        if let Value::List(list) = x {
            return Ok(List { class: Class::Plain, ..(**list).clone() });
        }
        let len = self.length(x)?;
        let len = self.list_length(len)?;
        let mut items = Vec::new();
        for at in 0..len {
            let index = self.int(at as i64);
            items.push(self.item(x, index)?);
        }
        let names = self.names(x)?;
        Ok(List { names: self.list_names(&names)?, ..List::new(items) })
    }

    /// Names as a list holds them.
    pub fn list_names(&mut self, names: &Names) -> Res<Option<Vec<Name>>> {
        let texts = match names {
            Names::None => return Ok(None),
            Names::Known(names) => self.constant_texts(names),
            Names::Unknown => None,
        };
        let texts = texts.ok_or_else(|| self.unknown_names())?;
        Ok(Some(texts.into_iter().map(Option::unwrap_or_default).collect()))
    }

    /// `x[[index + 1]]`, for an Int that is in range.
    pub fn item(&mut self, x: &Value, index: Var) -> Res<Value> {
        let array = match x {
            Value::List(list) => return self.item_at(list, index),
            Value::Array(array) if !matches!(array.attrs.class, Class::Other | Class::TryError) => {
                array
            }
            _ => {
                return Err(
                    self.obstacle("it looks inside something other than a vector or a list")
                );
            }
        };
        if array.is_stack() {
            let (len, attrs) = self.item_shape(array);
            let start = self.mul(index, len);
            return Ok(self.slice(array, start, len).with_attrs(attrs).into());
        }
        let element = self.at(array, index);
        let class = if array.attrs.class.is_transparent() {
            Class::Plain
        } else {
            array.attrs.class.clone()
        };
        Ok(self.scalar(array.mode, element).with_attrs(Attrs { class, ..Attrs::default() }).into())
    }

    /// The length and attributes of each item of a stack.
    pub fn item_shape(&mut self, stack: &Array) -> (Var, Attrs) {
        let (_, dim) = stack.attrs.dim.split_last().expect("a stack's length");
        let dimnames = (0..dim.len()).map(|axis| stack.attrs.dimnames(axis)).collect();
        (self.area(dim), Attrs::shaped(dim.to_vec(), dimnames))
    }

    /// `len` elements from a 0-based start.
    pub fn slice(&mut self, array: &Array, start: Var, len: Var) -> Array {
        self.generate(array.mode, len, |cx, index| {
            let index = cx.add(start, index);
            cx.at(array, index)
        })
    }

    pub fn item_at(&mut self, list: &List, index: Var) -> Res<Value> {
        if list.items.is_empty() {
            return self.fail("subscript out of bounds");
        }
        if let Some(at) = self.known(index) {
            return Ok(list.items[at.min(list.items.len() - 1)].clone());
        }
        if let Some(item) =
            self.record_at(list, index).or_else(|| self.constant_array_at(list, index).map(Ok))
        {
            return item;
        }
        if list.items.len() > MAX_CHOICES {
            return Err(self
                .obstacle("it takes a long list's item by a run-time index")
                .mend("Use a matrix or an array."));
        }
        self.switch(index, list.items.len(), &mut |_, at| Ok(list.items[at].clone()))
    }

    /// An item of a list of lists that are alike is made of an item of each of their fields.
    fn record_at(&mut self, list: &List, index: Var) -> Option<Res<Value>> {
        let records: Option<Vec<_>> = list
            .items
            .iter()
            .map(|it| if let Value::List(it) = it { Some(it) } else { None })
            .collect();
        let records = records?;
        let first = records[0];
        let is_alike = |record: &&Rc<List>| {
            record.items.len() == first.items.len()
                && record.names == first.names
                && std::mem::discriminant(&record.class) == std::mem::discriminant(&first.class)
        };
        records.iter().all(is_alike).then(|| {
            let field = |at| {
                self.item_at(
                    &List::new(
                        records.iter().map(|it: &&Rc<List>| Value::clone(&it.items[at])).collect(),
                    ),
                    index,
                )
            };
            Ok(List {
                items: (0..first.items.len()).map(field).collect::<Res<_>>()?,
                ..(**first).clone()
            }
            .into())
        })
    }

    /// Constant arrays of one kind are laid end to end, with tables of their starts and extents.
    fn constant_array_at(&mut self, list: &List, index: Var) -> Option<Value> {
        let mut arrays = Vec::new();
        for item in &list.items {
            let Value::Array(array) = item else { return None };
            (array.attrs.class.is_transparent() && self.is_constant(item)).then_some(())?;
            arrays.push(array);
        }
        let family = |array: &Array| {
            (array.mode == Mode::Text, array.mode == Mode::Logical, array.attrs.dim.len())
        };
        arrays.iter().all(|array| family(array) == family(arrays[0])).then_some(())?;
        let (mut elements, mut starts) = (Vec::new(), Vec::new());
        for array in &arrays {
            starts.push(elements.len());
            elements.extend(self.constants(array)?.iter());
        }
        let look_up = |cx: &mut Self, counts: Vec<usize>| {
            let table = cx.numbers(
                Mode::Integer,
                &counts.iter().map(|&count| count as f64).collect::<Vec<_>>(),
            );
            let count = if counts.iter().all(|&count| count == counts[0]) {
                cx.nth(&table, 0)
            } else {
                cx.at(&table, index)
            };
            cx.truncate(count)
        };
        let extent = |cx: &mut Self, of: &dyn Fn(&Array) -> Var| {
            let counts = arrays.iter().filter_map(|array| cx.known(of(array))).collect();
            look_up(cx, counts)
        };
        let len = extent(self, &|array| array.len);
        let dim: Vec<_> = (0..arrays[0].attrs.dim.len())
            .map(|axis| extent(self, &|array| array.attrs.dim[axis]))
            .collect();
        let start =
            if self.known(len).is_some() { self.mul(index, len) } else { look_up(self, starts) };
        let shared = |cx: &mut Self, of: &dyn Fn(&Array) -> Names| {
            arrays
                .iter()
                .map(|array| of(array))
                .reduce(|a, b| cx.shared_names(&a, &b))
                .unwrap_or_default()
        };
        let dimnames =
            (0..dim.len()).map(|axis| shared(self, &|array| array.attrs.dimnames(axis))).collect();
        let attrs = Attrs {
            names: shared(self, &|array| array.attrs.names.clone()),
            ..Attrs::shaped(dim, dimnames)
        };
        let table = self.numbers(arrays.iter().map(|array| array.mode).max()?, &elements);
        Some(self.slice(&table, start, len).with_attrs(attrs).into())
    }

    /// The 0-based indices that a constant subscript selects, with `None` for NA.
    pub fn list_indices(&mut self, list: &List, subscript: &Value) -> Res<Vec<Option<usize>>> {
        let extent = self.int(list.items.len() as i64);
        let names = list.names.as_ref().map_or(Names::None, |names| self.names_from(names));
        let positions = self.positions(subscript, extent, &names, true)?;
        let positions = self
            .constants(&positions.array)
            .filter(|all| !all.iter().any(|&it| it > MAX_ITEMS as f64));
        let positions = positions
            .ok_or_else(|| self.obstacle("it selects from a list by a run-time subscript"))?;
        Ok(positions.iter().map(|&position| (position as usize).checked_sub(1)).collect())
    }

    /// `list[subscript]`.
    pub fn sublist(&mut self, list: &List, subscript: &Value) -> Res<List> {
        let indices = self.list_indices(list, subscript)?;
        if !indices.iter().all(|at| at.is_some_and(|at| at < list.items.len()))
            || matches!(list.class, Class::Other)
        {
            return Err(self.obstacle("it selects items that the list does not have"));
        }
        let indices = || indices.iter().flatten();
        let names =
            list.names.as_ref().map(|names| indices().map(|&at| names[at].clone()).collect());
        Ok(List {
            items: indices().map(|&at| list.items[at].clone()).collect(),
            names,
            class: list.class.clone(),
        })
    }

    /// `list[[subscript]] <- value`.
    pub fn set_item(&mut self, list: &List, subscript: &Value, value: &Value) -> Res<Value> {
        let replacement = if matches!(value, Value::Null) {
            Value::Null
        } else {
            List::new(vec![value.clone()]).into()
        };
        let index = self.atomic(subscript)?;
        if !self.is_scalar(&index) {
            return Err(self.obstacle("it indexes recursively"));
        }
        if self.has_constant_elements(&index) {
            let position = self.nth(&index, 0);
            if index.mode != Mode::Text && self.as_float(position).is_some_and(|it| it.abs() < 1.0)
            {
                return self.fail("attempt to select less than one element");
            }
            return Ok(self.replace_items(list, subscript, &replacement)?.into());
        }
        let (extent, position) = (self.int(list.items.len() as i64), self.nth(&index, 0));
        let (at, exists) = self.locate(position, extent);
        let is_supported =
            list.items.len() <= crate::front::array::SHORT && index.mode != Mode::Text;
        if !is_supported
            || matches!(value, Value::Null)
            || self.facts(position).hi > list.items.len() as f64
        {
            return Err(self
                .obstacle("it fills a list by a run-time index")
                .mend("Use a vector or a matrix."));
        }
        self.restrict(exists, "it fills a list by an index that is not positive")?;
        self.switch(at, list.items.len(), &mut |cx, at| {
            let subscript = cx.numbers(Mode::Integer, &[at as f64 + 1.0]).into();
            Ok(cx.replace_items(list, &subscript, &replacement)?.into())
        })
    }

    /// `list[subscript] <- value`, where `NULL` removes the items.
    pub fn replace_items(&mut self, list: &List, subscript: &Value, value: &Value) -> Res<List> {
        if matches!(list.class, Class::Other) {
            return Err(self.obstacle("it changes an object whose class has methods of its own"));
        }
        let mut list = list.clone();
        let wanted =
            if let Value::Array(strings) = subscript { self.constant_texts(strings) } else { None };
        for name in wanted.into_iter().flatten().flatten() {
            if list.position(&name).is_none() {
                list.names.get_or_insert_with(|| vec!["".into(); list.items.len()]).push(name);
                list.items.push(Value::Null);
            }
        }
        let indices: Vec<_> = self.list_indices(&list, subscript)?.into_iter().flatten().collect();
        if matches!(value, Value::Null) {
            let kept =
                (0..list.items.len()).filter(|at| !indices.contains(at)).map(|at| at as f64 + 1.0);
            let kept = self.numbers(Mode::Integer, &kept.collect::<Vec<_>>()).into();
            return self.sublist(&list, &kept);
        }
        let is_frame = matches!(list.class, Class::DataFrame);
        let values = if is_frame && matches!(value, Value::Array(_)) && indices.len() == 1 {
            vec![value.clone()]
        } else if is_frame && !matches!(value, Value::List(_)) {
            return Err(self.obstacle("it fills several columns from one vector"));
        } else {
            self.as_list(value)?.items
        };
        if values.is_empty() && !indices.is_empty() {
            return self.fail("replacement has length zero");
        }
        let rows = self.frame_rows(&list);
        for (at, value) in indices.into_iter().zip(values.iter().cycle()) {
            let len = list.items.len().max(at + 1);
            list.items.resize(len, Value::Null);
            list.names.iter_mut().for_each(|names| names.resize(len, "".into()));
            list.items[at] = match value {
                Value::Array(column) if is_frame && column.attrs.dim.is_empty() => {
                    self.column(column, rows)?
                }
                _ => value.clone(),
            };
        }
        Ok(list)
    }
}
