//! Makes a dynamically linked component, as Python's are, fill its table of functions only where it is used.
//!
//! wasmtime does that by itself only for a module that defines its own table. For one that imports it, it fills every
//! slot of every instance, which for CPython's thousands is most of the cost of a call.
//!
//! So the large segment is replaced by a function that fills one slot. That goes into slot 0, the null pointer, under
//! a type that nothing else has. Every indirect call first has it fill the slot, if that is empty.

use wasm_encoder::{BlockType, ConstExpr, Encode, Function, InstructionSink, ValType};
use wasmparser::{
    BinaryReader, CodeSectionReader, ElementItems, ElementKind, ElementSectionReader, FunctionSectionReader,
    ImportSectionReader, Operator, TypeRef, TypeSectionReader,
};

/// A shorter segment costs less than the checks would.
const LARGE: usize = 1024;

// The ids of sections.
const MODULE: u8 = 1;
const TYPES: u8 = 1;
const IMPORTS: u8 = 2;
const FUNCTIONS: u8 = 3;
const ELEMENTS: u8 = 9;
const CODE: u8 = 10;

/// The id and content of each section of a module or component, which both begin with 8 bytes.
type Sections<'a> = Vec<(u8, &'a [u8])>;

/// The functions that a module puts into an imported table, from the slot in one of its globals.
struct Segment {
    base: u32,
    functions: Vec<u32>,
}

/// The component with that change, unless it has no such segment or does more with a table than call through it.
pub(crate) fn rewrite(component: &[u8]) -> Option<Vec<u8>> {
    let outer = sections(component)?;
    let modules = outer.iter().enumerate().filter(|(_, (id, _))| *id == MODULE);
    let segments = modules.filter_map(|(at, (_, module))| Some((at, segment(&sections(module)?)?)));
    let (owner, large) =
        segments.max_by_key(|(_, it)| it.functions.len()).filter(|(_, it)| it.functions.len() >= LARGE)?;
    assemble(component, &outer, |at, id, content| match id {
        MODULE => rewrite_module(content, (at == owner).then_some(&large)),
        _ => Some(content.into()),
    })
}

fn sections(bytes: &[u8]) -> Option<Sections<'_>> {
    let (mut reader, mut all) = (BinaryReader::new(bytes.get(8..)?, 0), Vec::new());
    while !reader.eof() {
        let (id, size) = (reader.read_u8().ok()?, reader.read_var_u32().ok()?);
        all.push((id, reader.read_bytes(size as usize).ok()?));
    }
    Some(all)
}

fn assemble(old: &[u8], sections: &Sections, change: impl Fn(usize, u8, &[u8]) -> Option<Vec<u8>>) -> Option<Vec<u8>> {
    let mut new = old.get(..8)?.to_vec();
    for (at, (id, content)) in sections.iter().enumerate() {
        new.push(*id);
        change(at, *id, content)?.as_slice().encode(&mut new);
    }
    Some(new)
}

/// A missing section reads as one with no entries.
fn section<'a>(module: &Sections<'a>, id: u8) -> BinaryReader<'a> {
    BinaryReader::new(module.iter().find(|(found, _)| *found == id).map_or(&[0], |(_, content)| content), 0)
}

/// A module's segment, if it has just one and that is of this kind.
fn segment(module: &Sections) -> Option<Segment> {
    let mut all = ElementSectionReader::new(section(module, ELEMENTS)).ok()?.into_iter();
    let only = all.next()?.ok().filter(|_| all.next().is_none())?;
    let (ElementKind::Active { table_index: None | Some(0), offset_expr }, ElementItems::Functions(functions)) =
        (only.kind, only.items)
    else {
        return None;
    };
    let mut offset = offset_expr.get_operators_reader();
    let (Operator::GlobalGet { global_index: base }, Operator::End) = (offset.read().ok()?, offset.read().ok()?) else {
        return None;
    };
    Some(Segment { base, functions: functions.into_iter().collect::<Result<_, _>>().ok()? })
}

/// New types and functions go last, so that no number changes.
fn rewrite_module(bytes: &[u8], segment: Option<&Segment>) -> Option<Vec<u8>> {
    let module = sections(bytes)?;
    let imports = ImportSectionReader::new(section(&module, IMPORTS)).ok()?.into_imports().flatten();
    let imported = imports.filter(|import| matches!(import.ty, TypeRef::Func(_))).count() as u32;
    let check = imported + FunctionSectionReader::new(section(&module, FUNCTIONS)).ok()?.count();
    let groups = TypeSectionReader::new(section(&module, TYPES)).ok()?.into_iter().flatten();
    let check_type = groups.map(|group| group.types().len() as u32).sum::<u32>();
    let (fill, fill_type) = (check + 1, check_type + 1);

    let (mut bodies, calls) = checked_bodies(&module, check)?;
    if calls == 0 && segment.is_none() {
        return Some(bytes.into());
    }
    bodies.push(check_function(fill_type));
    bodies.extend(segment.map(fill_function));
    assemble(bytes, &module, |_, id, content| match (id, segment) {
        (TYPES, _) => append(content, [func_type(&[ValType::I32], &[ValType::I32]), func_type(&FILL, &[])]),
        (FUNCTIONS, _) => append(content, [check_type].into_iter().chain(segment.map(|_| fill_type)).map(encoded)),
        (CODE, _) => append(&[0], bodies.iter().map(|body| encoded(body.as_slice()))),
        // One segment declares the functions, as `ref.func` needs, and the other is active.
        (ELEMENTS, Some(Segment { functions, .. })) => {
            let declared = [vec![3, 0], encoded(functions.as_slice())].concat();
            append(&[0], [declared, [vec![0], encoded(ConstExpr::i32_const(0)), encoded([fill].as_slice())].concat()])
        }
        _ => Some(content.into()),
    })
}

/// The module's code with a call of `check` before each indirect call, and how many of those there are.
fn checked_bodies(module: &Sections, check: u32) -> Option<(Vec<Vec<u8>>, usize)> {
    let (mut bodies, mut calls) = (Vec::new(), 0);
    for body in CodeSectionReader::new(section(module, CODE)).ok()? {
        let body = body.ok()?;
        let (mut operators, mut new, mut copied) = (body.get_operators_reader().ok()?, Vec::new(), 0);
        while !operators.eof() {
            use Operator::*;
            match operators.read_with_offset().ok()? {
                (CallIndirect { table_index: 0, .. } | ReturnCallIndirect { table_index: 0, .. }, at) => {
                    new.extend(body.as_bytes().get(copied..at - body.range().start)?);
                    InstructionSink::new(&mut new).call(check);
                    (copied, calls) = (at - body.range().start, calls + 1);
                }
                (CallIndirect { .. } | ReturnCallIndirect { .. } | TableGet { .. } | TableSet { .. }, _)
                | (TableCopy { .. } | TableFill { .. } | TableInit { .. }, _) => return None,
                _ => {}
            }
        }
        new.extend(body.as_bytes().get(copied..)?);
        bodies.push(new);
    }
    Some((bodies, calls))
}

/// The slot, and what makes the type unlike any other.
const FILL: [ValType; 4] = [ValType::I32, ValType::V128, ValType::I32, ValType::V128];

/// Takes a slot, has it filled if it is empty, and returns it.
fn check_function(fill_type: u32) -> Vec<u8> {
    let mut function = Function::new([]);
    let mut code = function.instructions();
    code.local_get(0).table_get(0).ref_is_null().if_(BlockType::Empty);
    code.local_get(0).v128_const(0).i32_const(0).v128_const(0).i32_const(0).call_indirect(0, fill_type);
    code.end().local_get(0).end();
    function.into_raw_body()
}

/// Fills a slot, if it is one of the segment's. Its third parameter serves as the index into that.
fn fill_function(Segment { base, functions }: &Segment) -> Vec<u8> {
    /// Finds the function by halving.
    fn choose(code: &mut InstructionSink, functions: &[u32], first: usize) {
        let (low, high) = functions.split_at(functions.len() / 2);
        if let ([], [only]) = (low, high) {
            code.ref_func(*only);
            return;
        }
        code.local_get(2).i32_const((first + low.len()) as i32).i32_lt_u();
        choose(code.if_(BlockType::Result(ValType::FUNCREF)), low, first);
        choose(code.else_(), high, first + low.len());
        code.end();
    }
    let mut function = Function::new([]);
    let mut code = function.instructions();
    code.local_get(0).global_get(*base).i32_sub().local_tee(2).i32_const(functions.len() as i32).i32_ge_u().br_if(0);
    choose(code.local_get(0), functions, 0);
    code.table_set(0).end();
    function.into_raw_body()
}

fn func_type(parameters: &[ValType], results: &[ValType]) -> Vec<u8> {
    [vec![0x60], encoded(parameters), encoded(results)].concat()
}

fn encoded(value: impl Encode) -> Vec<u8> {
    let mut bytes = Vec::new();
    value.encode(&mut bytes);
    bytes
}

/// A section with more entries at its end.
fn append(section: &[u8], entries: impl IntoIterator<Item = Vec<u8>>) -> Option<Vec<u8>> {
    let (mut reader, entries) = (BinaryReader::new(section, 0), Vec::from_iter(entries));
    let count = reader.read_var_u32().ok()?.checked_add(entries.len() as u32)?;
    Some([&encoded(count), section.get(reader.current_position()..)?, &entries.concat()].concat())
}

#[cfg(test)]
mod tests {
    use wasmtime::{
        Engine, Store,
        component::{Component, Linker},
    };

    /// A table, a library that fills it from slot 3 with functions that return their index, and a caller.
    fn linked(count: usize, more: &str) -> Vec<u8> {
        let functions: String = (0..count).map(|index| format!("(func (result i32) i32.const {index})")).collect();
        let indexes: String = (0..count).map(|index| format!(" {index}")).collect();
        let text = format!(
            r#"(component
                (core module $env (table (export "t") 2000 funcref) (global (export "base") i32 (i32.const 3)))
                (core module $library (import "env" "t" (table 1 funcref)) (import "env" "base" (global i32))
                    {functions} (elem (global.get 0) func {indexes}))
                (core module $caller (import "env" "t" (table 1 funcref)) {more}
                    (func (export "call") (param i32) (result i32) (call_indirect (result i32) (local.get 0))))
                (core instance $env (instantiate $env))
                (core instance (instantiate $library (with "env" (instance $env))))
                (core instance $caller (instantiate $caller (with "env" (instance $env))))
                (func (export "call") (param "slot" u32) (result u32) (canon lift (core func $caller "call"))))"#
        );
        wat::parse_str(text).unwrap()
    }

    #[test]
    fn every_slot_gives_what_it_gave_before() {
        let (engine, before) = (Engine::default(), linked(1500, ""));
        let outcomes = |wasm: &[u8]| {
            let linked = Linker::new(&engine).instantiate_pre(&Component::new(&engine, wasm).unwrap()).unwrap();
            let call = |slot: u32| {
                let mut store = Store::new(&engine, ());
                let call = linked.instantiate(&mut store).unwrap().get_typed_func(&mut store, "call").unwrap();
                [(); 2].map(|()| call.call(&mut store, (slot,)).ok().map(|(index,): (u32,)| index))
            };
            (0..1510).chain([1999, 2000, u32::MAX]).map(call).collect::<Vec<_>>()
        };
        let after = outcomes(&super::rewrite(&before).unwrap());
        assert!(after == outcomes(&before) && after[1502] == [Some(1499); 2] && after[1503] == [None; 2]);
    }

    #[test]
    fn a_small_segment_or_another_use_of_the_table_is_left_alone() {
        assert!(super::rewrite(&linked(1000, "")).is_none());
        assert!(super::rewrite(&linked(1500, "(func (drop (table.get (i32.const 3))))")).is_none());
    }
}
