use sprag_definition::Schema;
use sprag_types::Json;

use crate::support::json;

fn schema(text: &str) -> Schema {
    Schema::compile(&json(text)).unwrap()
}

#[test]
fn a_fault_names_each_place() {
    let order = schema(r#"{"required": ["id"], "properties": {"count": {"type": "integer"}, "n": {"minimum": 1}}}"#);
    assert_eq!(order.check("the input", &json(r#"{"id": 1, "count": 2.0}"#)), Ok(()));
    let fault = order.check("the input", &json(r#"{"count": "2", "n": 0.50}"#)).unwrap_err();
    assert!(fault.name == "invalid-data" && fault.message.starts_with("the input does not match its schema: "));
    for words in [r#"/count: "2" is not of type "integer""#, "/n: 0.50 is not at least 1", r#""id" is a required"#] {
        assert!(fault.message.contains(words), "{fault}");
    }
    let listed = json(r#"{"pointer": "/n", "message": "0.50 is not at least 1"}"#);
    assert!(fault.data.as_array().is_some_and(|data| data.len() == 3 && data.contains(&listed)), "{}", fault.data);
}

#[test]
fn values_are_judged_exactly() {
    let draft4 = r#"{"$schema": "http://json-schema.org/draft-04/schema#", "minimum": 1, "exclusiveMinimum": true}"#;
    for (source, good, bad) in [
        (r#"{"multipleOf": 0.01}"#, "19.99", "19.990000000000000001"),
        (r#"{"multipleOf": 0.01}"#, "1e300", "1e-999999999"),
        (r#"{"multipleOf": 2.5}"#, "-100", "6"),
        (r#"{"multipleOf": 3}"#, "123456789012345678901234567890", "123456789012345678901234567891"),
        (r#"{"maximum": 9007199254740992}"#, "9007199254740992.0", "9007199254740993"),
        (r#"{"maximum": 100000000000000000000001}"#, "100000000000000000000001", "100000000000000000000002"),
        (r#"{"type": "number", "exclusiveMinimum": 0}"#, "1e-999999999", "0.0"),
        (r#"{"items": {"type": "number", "exclusiveMaximum": 0.3}}"#, "[0.29999999999999999999]", "[0.3]"),
        (r#"{"type": "integer"}"#, "123456789012345678901234567890", "1.00000000000000000001"),
        (r#"{"items": {"type": "integer"}}"#, "[1e2, 0.0]", "[1e-400]"),
        (r#"{"enum": ["a", 1, 100000000000000000000001]}"#, "1.0", "100000000000000000000002"),
        (
            r##"{"$ref": "#/$defs/a", "$defs": {"a": {"const": [100000000000000000000001]}}}"##,
            "[100000000000000000000001]",
            "[100000000000000000000002]",
        ),
        (
            r#"{"uniqueItems": true}"#,
            "[100000000000000000000001, 100000000000000000000002]",
            r#"[{"a": 1}, {"a": 1.0}]"#,
        ),
        (r#"{"propertyNames": {"enum": ["a"]}}"#, r#"{"a": 1}"#, r#"{"a": 1, "b": 1}"#),
        (
            r#"{"oneOf": [{"properties": {"k": {"const": "a"}}}, {"properties": {"k": {"const": "b"}}}]}"#,
            r#"{"k": "b"}"#,
            r#"{"k": "c"}"#,
        ),
        (r##"{"type": "array", "items": {"$ref": "#"}}"##, "[[], [[]]]", "[[], [[1]]]"),
        (r#"{"prefixItems": [true], "unevaluatedItems": false}"#, "[1]", "[1, 2]"),
        (draft4, "1.1", "1"),
    ] {
        assert_eq!(schema(source).violations(&json(good)), [], "{source}");
        assert_eq!(schema(source).violations(&json(bad)).len(), 1, "{source}");
    }
}

#[test]
fn shape_is_what_no_member_can_change() {
    let source = r#"{
        "type": "object", "required": ["id"], "additionalProperties": false,
        "properties": {"id": {"type": "string"}, "a/b": {"type": "string"}, "kind": {}, "then": {"required": ["x"]}},
        "if": {"required": ["kind"], "properties": {"kind": {"const": null}}}, "then": {"required": ["other"]}
    }"#;
    for (value, pointer, about_shape) in [
        ("{}", "", true),
        ("[]", "", true),
        (r#"{"id": "", "typo": 1}"#, "", true),
        (r#"{"id": "", "a/b": []}"#, "/a~1b", true),
        (r#"{"id": "", "then": {}}"#, "/then", true),
        (r#"{"id": null}"#, "/id", false),
        (r#"{"id": "", "kind": null}"#, "", false),
    ] {
        let found = schema(source).violations(&json(value));
        let found: Vec<_> = found.iter().map(|it| (it.pointer.as_str(), it.about_shape)).collect();
        assert_eq!(found, [(pointer, about_shape)], "{value}");
    }
}

#[test]
fn violations_are_few_and_short() {
    let numbers = |count| Json::array((0..count).map(Json::from));
    let strings = schema(r#"{"items": {"type": "string"}}"#);
    assert_eq!(strings.violations(&numbers(1000)).len(), 10);
    assert_eq!(strings.violations(&numbers(100_000))[0].pointer, "/0");

    let nullable = schema(r#"{"anyOf": [{"items": {"type": "string"}}, {"type": "null"}]}"#);
    assert!(nullable.violations(&numbers(100_000))[0].message.contains("anyOf"));

    let long = Json::object([("k".repeat(100_000), Json::from("v".repeat(100_000)))]);
    for source in [r#"{"additionalProperties": false}"#, r#"{"additionalProperties": {"maxLength": 1}}"#] {
        assert!(schema(source).check("it", &long).unwrap_err().message.len() < 1000);
    }
}

#[test]
fn a_bad_schema_is_refused_with_its_place() {
    for (source, words) in [
        (r#"{"properties": {"a": {"type": "text"}}}"#, r#"/properties/a/type: "text""#),
        (r#"{"minimum": "1"}"#, "/minimum"),
        (r#"{"multipleOf": 0}"#, "/multipleOf"),
        (r#"{"pattern": "("}"#, "regex"),
        (r##"{"$ref": "#/$defs/missing"}"##, "/$defs/missing"),
    ] {
        let message = Schema::compile(&json(source)).unwrap_err();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn a_reference_is_never_fetched() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let file = format!("{}/schema.json", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&file, "{}").unwrap();
    for address in [format!("http://{}/schema.json", listener.local_addr().unwrap()), format!("file://{file}")] {
        let message = Schema::compile(&Json::object([("$ref", address.into())])).unwrap_err();
        assert!(message.contains("schema.json"), "{message}");
    }
    assert!(listener.accept().is_err());
}

/// Lists within lists, each reached through `links` definitions that have the form `link`.
fn chained(links: usize, link: &str) -> Result<Schema, String> {
    let link =
        |n: usize| format!(r#""d{n}": {}"#, link.replace('@', &format!(r##"{{"$ref": "#/$defs/d{}"}}"##, n + 1)));
    let definitions: Vec<_> = (0..links).map(link).collect();
    let last = format!(r##""d{links}": {{"type": "array", "items": {{"$ref": "#/$defs/d0"}}}}"##);
    Schema::compile(&json(&format!(r##"{{"$ref": "#/$defs/d0", "$defs": {{{}, {last}}}}}"##, definitions.join(","))))
}

#[test]
fn references_cannot_overflow_the_stack() {
    let deepest = json(&format!("{}1{}", "[".repeat(Json::MAX_DEPTH), "]".repeat(Json::MAX_DEPTH)));
    for link in [r#"{"anyOf": [@, false]}"#, r#"{"allOf": [@], "minItems": 0}"#] {
        assert_eq!(chained(11, link).unwrap().violations(&deepest).len(), 1);
        for links in [12, 5000] {
            assert!(chained(links, link).unwrap_err().contains("more than 24 deep"));
        }
    }
    assert!(chained(11, r#"{"allOf": [@, @, @, @, @]}"#).is_err());
    assert!(chained(1000, r#"{"properties": {"next": @}}"#).is_ok());
    for circle in [
        r##"{"$ref": "#"}"##,
        r##"{"$id": "urn:a", "$ref": "urn:b#b", "$defs": {"b": {"$id": "urn:b", "$anchor": "b", "not": {"$ref": "urn:a"}}}}"##,
    ] {
        assert!(Schema::compile(&json(circle)).unwrap_err().contains("circle"));
    }
}

#[test]
fn the_drafts_own_schemas_are_built_in() {
    for draft in [
        "https://json-schema.org/draft/2020-12/schema",
        "https://json-schema.org/draft/2019-09/schema",
        "http://json-schema.org/draft-07/schema#",
    ] {
        let meta = schema(&format!(r#"{{"$schema": "{draft}", "$ref": "{draft}"}}"#));
        assert_eq!(meta.violations(&json(r#"{"items": {"type": "string"}}"#)), []);
        assert_ne!(meta.violations(&json(r#"{"items": {"type": 1}}"#)), []);
    }
}
