//! What one evaluation may still spend. Whatever makes a string, a list or a map does it through here.

use std::{borrow::Cow, cell::Cell};

use sprag_types::{Fault, Json, Limits, Name, units::format_size};

use super::{
    number::Num,
    value::{Outcome, Value},
};

/// Work is counted in bytes read, and this many are one iteration. So a loop that searches a large value each time
/// round is stopped as surely as one that goes round too often.
const ITERATION: usize = 256;
/// About what an item of a list takes, in memory and to step over.
const ITEM: usize = 32;
/// About what a string, list or map takes before its contents.
const NODE: usize = 128;

pub struct Budget<'a> {
    limits: &'a Limits,
    work: Cell<usize>,
    memory: Cell<usize>,
}

impl<'a> Budget<'a> {
    pub fn new(limits: &'a Limits) -> Self {
        let work = limits.expression_iterations.saturating_mul(ITERATION);
        Self { limits, work: work.into(), memory: limits.expression_size.into() }
    }

    pub fn read(&self, bytes: usize) -> Outcome<()> {
        self.work.set(self.work.get().checked_sub(bytes).ok_or_else(|| {
            let most = self.limits.expression_iterations;
            Fault::limit(format!("it takes more than {most} iterations (limits.expression-iterations)"))
        })?);
        Ok(())
    }

    pub fn read_items(&self, count: usize) -> Outcome<()> {
        self.read(count.saturating_mul(ITEM))
    }

    /// Reads a value as a number, if it is one. Only one that is far longer than usual costs anything.
    pub fn number(&self, value: &Value) -> Outcome<Option<Num>> {
        let number = value.as_number()?;
        if number.is_some() && value.size() > ITEM {
            self.read(value.size().saturating_mul(ITEM))?;
        }
        Ok(number)
    }

    /// Reads a value as the key of a map. Only one that is far longer than usual costs anything.
    pub fn key<'v>(&self, value: &'v Value) -> Outcome<Cow<'v, str>> {
        self.read(value.size().saturating_sub(ITERATION))?;
        value.key()
    }

    pub fn iterate(&self, times: usize) -> Outcome<()> {
        self.read(times.saturating_mul(ITERATION))
    }

    /// Once round a loop whose source is `length` bytes long. A long one counts as several.
    pub fn go_round(&self, length: usize) -> Outcome<()> {
        self.read(length.max(ITERATION))
    }

    /// Refuses what could not be allocated, without spending anything.
    pub fn room_for(&self, bytes: usize) -> Outcome<()> {
        if bytes > self.memory.get() { Err(self.too_large()) } else { Ok(()) }
    }

    pub fn allocate(&self, bytes: usize) -> Outcome<()> {
        self.room_for(bytes)?;
        self.memory.set(self.memory.get() - bytes);
        Ok(())
    }

    fn too_large(&self) -> Box<Fault> {
        let most = format_size(self.limits.expression_size);
        Fault::limit(format!("it needs more than {most} (limits.expression-size)")).into()
    }

    pub fn text(&self) -> Text<'_> {
        Text { budget: self, text: String::new() }
    }

    pub fn string(&self, text: &str) -> Outcome {
        self.allocate(NODE + text.len())?;
        Ok(Value::Json(text.into()))
    }

    /// Gathers items to work on, paying for each before the next is made.
    pub fn gather(&self, items: impl Iterator<Item = Outcome>) -> Outcome<Vec<Value>> {
        self.room_for(items.size_hint().0.saturating_mul(ITEM))?;
        let mut gathered = Vec::with_capacity(items.size_hint().0);
        for item in items {
            let item = item?;
            self.allocate(ITEM + written_size(&item))?;
            gathered.push(item);
        }
        Ok(gathered)
    }

    pub fn list(&self, items: impl Iterator<Item = Outcome>) -> Outcome {
        self.admit(Value::list(self.gather(items)?))
    }

    pub fn map(&self, members: impl Iterator<Item = Outcome<(Value, Value)>>) -> Outcome {
        let paid = members.map(|member| {
            let (key, value) = member?;
            self.allocate(NODE + key.size() + written_size(&value)).map(|()| (key, value))
        });
        self.admit(Value::map(paid.collect::<Outcome<_>>()?)?)
    }

    /// A map of members that other maps have. Of two with one key, the later is kept.
    pub fn members<'m>(&self, members: impl Iterator<Item = (&'m Name, &'m Json)>) -> Outcome {
        let paid = members.map(|(key, value)| self.allocate(2 * ITEM).map(|()| (key.clone(), value.clone())));
        self.admit(Json::object(paid.collect::<Outcome<Vec<_>>>()?).into())
    }

    /// A value shares its parts, so one that took little memory may still be vast or deep to read.
    pub fn admit(&self, value: Value) -> Outcome {
        self.allocate(NODE)?;
        if value.size() > self.limits.expression_size {
            return Err(self.too_large());
        }
        let most = self.limits.value_depth.min(Json::MAX_DEPTH);
        if value.as_json().is_some_and(|json| json.depth() > most) {
            return Err(Fault::limit(format!("a value nests more than {most} levels deep (limits.value-depth)")).into());
        }
        Ok(value)
    }
}

/// About what it takes to write down a value that is not JSON yet.
fn written_size(value: &Value) -> usize {
    if value.as_json().is_some() { 0 } else { 2 * NODE }
}

/// A string that is paid for as it grows.
pub struct Text<'a> {
    budget: &'a Budget<'a>,
    text: String,
}

impl Text<'_> {
    pub fn push(&mut self, part: &str) -> Outcome<()> {
        self.repeat(part, 1)
    }

    pub fn repeat(&mut self, part: &str, times: usize) -> Outcome<()> {
        let length = part.len().saturating_mul(times);
        self.budget.allocate(length)?;
        self.text.extend(std::iter::repeat_n(part, times.min(length)));
        Ok(())
    }

    /// Adds a string as it is, and anything else as JSON text.
    pub fn push_json(&mut self, value: &Json) -> Outcome<()> {
        match value.as_str() {
            Some(text) => self.push(text),
            None => self.budget.room_for(value.size()).and_then(|()| self.push(&value.text())),
        }
    }

    pub fn finish(self) -> Outcome {
        self.budget.allocate(NODE)?;
        Ok(Value::Json(self.text.into()))
    }
}
