//! The OpenAPI document, derived from the types of each handler's arguments and answer.

use axum::{
    extract::{OriginalUri, State},
    http::{HeaderMap, Method, StatusCode},
};
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};

use crate::{
    extract::{ID, may_be_blank},
    response::Problem,
};

/// Something that a handler takes or gives, and that says so in the document.
pub(crate) trait Describe {
    fn describe(_: &mut Operation) {}
}

impl<T> Describe for State<T> {}
impl Describe for HeaderMap {}
impl Describe for OriginalUri {}

/// A handler whose arguments are `Arguments`.
pub(crate) trait Described<Arguments> {
    fn describe(operation: &mut Operation);
}

macro_rules! described {
    ($($argument:ident)*) => {
        impl<F, R, $($argument: Describe),*> Described<($($argument,)*)> for F
        where
            F: Fn($($argument),*) -> R,
            R: Future<Output: Describe>,
        {
            fn describe(operation: &mut Operation) {
                $($argument::describe(operation);)*
                R::Output::describe(operation);
            }
        }
    };
}

described!();
described!(A);
described!(A B);
described!(A B C);
described!(A B C D);
described!(A B C D E);
described!(A B C D E G);

pub(crate) struct Document {
    paths: Value,
    answers: SchemaGenerator,
}

/// One route's entry, in the making.
pub(crate) struct Operation<'d> {
    path: &'d str,
    entry: Value,
    answers: &'d mut SchemaGenerator,
}

impl Document {
    pub fn new() -> Self {
        let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
        Self { paths: json!({}), answers: settings.for_serialize().into_generator() }
    }

    pub fn add(&mut self, method: &Method, path: &str, id: &str, summary: &str, describe: fn(&mut Operation)) {
        let path = &path.replace("{*", "{");
        let entry = json!({ "operationId": id, "summary": summary, "parameters": [], "security": [] });
        let mut operation = Operation { path, entry, answers: &mut self.answers };
        describe(&mut operation);
        self.paths[path][method.as_str().to_lowercase()] = operation.entry;
    }

    pub fn finish(mut self) -> Value {
        json!({
            "openapi": "3.1.0",
            "info": {
                "title": "Sprag",
                "version": env!("CARGO_PKG_VERSION"),
                "description": "A 2xx means that the change is durable. After a 5xx or a broken connection the outcome \
                                is unknown: repeat the request with the same `id`.",
            },
            "paths": self.paths,
            "components": {
                "schemas": self.answers.take_definitions(true),
                "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            },
        })
    }
}

/// What is read differs from what is written in which fields it needs, so it shares no definitions.
fn input_schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().subschema_for::<T>().into()
}

impl Operation<'_> {
    fn parameter(&mut self, parameter: Value) {
        self.entry["parameters"].as_array_mut().into_iter().for_each(|all| all.push(parameter.clone()));
    }

    /// The caller needs a token, with one of these roles if there are any.
    pub fn needs_token(&mut self, roles: &[&str]) {
        self.entry["security"] = json!([{ "token": [] }]);
        self.entry["description"] = match roles {
            [] => "Any token may call it.".into(),
            roles => format!("It needs the role `{}`.", roles.join("` or `")).into(),
        };
        self.problem("401", "The token is missing or not known.");
        self.problem("403", "The caller may not do this.");
    }

    pub fn path_parameters(&mut self) {
        for name in self.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')) {
            let mut schema = json!({ "type": "string", "minLength": 1 });
            // Any other name that is unfit is merely not found.
            if name == "channel" {
                schema["pattern"] = ID.into();
            }
            self.parameter(json!({ "name": name, "in": "path", "required": true, "schema": schema }));
        }
        self.problem("404", "There is no such thing.");
    }

    pub fn query<T: JsonSchema>(&mut self) {
        for (name, schema) in input_schema::<T>()["properties"].as_object().into_iter().flatten() {
            let mut schema = schema.as_object().cloned().unwrap_or_default();
            // A parameter can be left out, but has no `null`.
            schema.retain(|_, value| !value.is_null());
            for key in ["type", "enum", "anyOf"] {
                let choices = schema.get_mut(key).and_then(Value::as_array_mut).into_iter();
                choices.for_each(|all| all.retain(|it| !it.is_null() && it != "null" && it["type"] != "null"));
            }
            let description = schema.remove("description").unwrap_or("".into());
            if schema.get("format").is_some_and(|format| format == "uint") {
                schema.insert("maximum".into(), usize::MAX.into());
            }
            let schema = if may_be_blank(name) { json!({ "anyOf": [schema, { "const": "" }] }) } else { schema.into() };
            self.parameter(json!({ "name": name, "in": "query", "description": description, "schema": schema }));
        }
        self.problem("400", "Something that was sent is malformed, unknown, or does not match its schema.");
    }

    pub fn header(&mut self, name: &str, description: &str) {
        self.parameter(
            json!({ "name": name, "in": "header", "description": description, "schema": { "type": "string" } }),
        );
    }

    pub fn body<T: JsonSchema>(&mut self, content_type: &str) {
        let mut schema = input_schema::<T>();
        let is_required = schema["required"].is_array();
        if !is_required && schema["type"] == "object" {
            schema["type"] = json!(["object", "null"]);
        }
        self.takes(content_type, schema, is_required);
    }

    pub fn binary_body(&mut self, content_type: &str) {
        self.takes(content_type, json!({ "type": "string", "format": "binary" }), true);
    }

    fn takes(&mut self, content_type: &str, schema: Value, is_required: bool) {
        self.entry["requestBody"] =
            json!({ "required": is_required, "content": { content_type: { "schema": schema } } });
        self.problem("413", "Something that was sent is past a limit.");
    }

    pub fn answers<T: JsonSchema>(&mut self, status: StatusCode, content_type: &str) {
        let content = json!({ content_type: { "schema": self.answers.subschema_for::<T>() } });
        self.entry["responses"][status.as_str()] =
            json!({ "description": status.canonical_reason(), "content": content });
    }

    pub fn answers_binary(&mut self, content_type: &str) {
        self.entry["responses"]["200"] = json!({ "description": "OK", "content": { content_type: {} } });
    }

    pub fn answers_nothing(&mut self) {
        self.entry["responses"]["204"] = json!({ "description": "No Content" });
    }

    pub fn fails(&mut self) {
        self.problem("503", "The node is stopping, overloaded or without its store. Try again after `Retry-After`.");
        self.problem("default", "Another problem, such as 409 if it cannot be done as things stand.");
    }

    fn problem(&mut self, status: &str, description: &str) {
        let content = json!({ Problem::CONTENT_TYPE: { "schema": self.answers.subschema_for::<Problem>() } });
        self.entry["responses"][status] = json!({ "description": description, "content": content });
    }
}
