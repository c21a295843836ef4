//! A JSON Schema as a short type for people, such as `{sku: string, count?: integer}`.

use sprag::Json;

/// Schemas come from strangers, and references can multiply them without end.
const MOST_PARTS: usize = 200;

pub fn of(schema: &Json) -> String {
    Sketch { root: schema, around: Vec::new(), parts: 0 }.draw(schema)
}

struct Sketch<'s> {
    root: &'s Json,
    /// The references that are being drawn.
    around: Vec<&'s str>,
    parts: usize,
}

impl<'s> Sketch<'s> {
    fn draw(&mut self, schema: &'s Json) -> String {
        let list = |key| schema.get(key).and_then(Json::as_array);
        self.parts += 1;
        if self.parts > MOST_PARTS {
            "…".into()
        } else if let Some(pointer) = schema.get("$ref").and_then(Json::as_str) {
            let target = pointer.split('/').skip(1).try_fold(self.root, |inner, key| inner.get(key));
            let Some(target) = target.filter(|_| !self.around.contains(&pointer)) else { return "…".into() };
            self.around.push(pointer);
            let drawn = self.draw(target);
            self.around.pop();
            drawn
        } else if let Some(values) = list("enum").or(schema.get("const").map(std::slice::from_ref)) {
            values.iter().map(Json::to_string).collect::<Vec<_>>().join(" | ")
        } else if let Some(choices) = list("anyOf").or(list("oneOf")) {
            choices.iter().map(|choice| self.draw(choice)).collect::<Vec<_>>().join(" | ")
        } else if let Some(kinds) = list("type").or(schema.get("type").map(std::slice::from_ref)) {
            kinds.iter().filter_map(Json::as_str).map(|kind| self.kind(kind, schema)).collect::<Vec<_>>().join(" | ")
        } else {
            "any".into()
        }
    }

    fn kind(&mut self, kind: &str, schema: &'s Json) -> String {
        match (kind, schema.get("items"), schema.get("properties").and_then(Json::as_object)) {
            ("array", Some(item), _) => format!("[{}]", self.draw(item)),
            ("object", _, Some(members)) => {
                let required = schema.get("required").and_then(Json::as_array).unwrap_or_default();
                let mark = |name| if required.iter().any(|it| it.as_str() == Some(name)) { "" } else { "?" };
                let members = members.iter().map(|(name, it)| format!("{name}{}: {}", mark(name), self.draw(it)));
                format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
            }
            _ => kind.into(),
        }
    }
}
