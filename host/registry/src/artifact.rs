//! A component in the CNCF Wasm artifact layout: a manifest, a configuration and one layer.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sprag_types::Manifest;
use wasmparser::{Chunk, Parser, Payload};

use crate::{Caused, Digest};

pub(crate) const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub(crate) const INDEX: &str = "application/vnd.oci.image.index.v1+json";
pub(crate) const CONFIG: &str = "application/vnd.wasm.config.v0+json";
pub(crate) const LAYER: &str = "application/wasm";

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Descriptor {
    pub media_type: String,
    pub digest: Digest,
    pub size: u64,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

impl Descriptor {
    pub fn of(media_type: &str, content: &[u8]) -> Self {
        let (digest, size) = (Digest::of(content), content.len() as u64);
        Self { media_type: media_type.into(), digest, size, annotations: BTreeMap::new() }
    }
}

/// What OCI calls an image manifest.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Image {
    schema_version: u8,
    media_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub artifact_type: Option<String>,
    pub config: Descriptor,
    pub layers: Vec<Descriptor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<Descriptor>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

impl Image {
    pub fn new(config: Descriptor, layers: Vec<Descriptor>) -> Self {
        let (artifact_type, subject, annotations) = Default::default();
        Self {
            schema_version: 2,
            media_type: Some(MANIFEST.into()),
            artifact_type,
            config,
            layers,
            subject,
            annotations,
        }
    }

    /// Reads a plugin's, and finds its component.
    pub fn of_plugin(manifest: &[u8]) -> Caused<(Self, Descriptor)> {
        if serde_json::from_slice::<serde_json::Value>(manifest).is_ok_and(|it| it["manifests"].is_array()) {
            return Err("it is an index of images, not a WebAssembly component".into());
        }
        let image: Self = parse("its manifest", manifest)?;
        let is_container = ["image.config", "container.image"].iter().any(|it| image.config.media_type.contains(it));
        let marked: Vec<_> = image.layers.iter().filter(|layer| layer.media_type.ends_with("wasm")).collect();
        let layer = match (&*marked, &*image.layers) {
            ([layer], _) => (*layer).clone(),
            ([], _) if is_container => return Err("it is a container image, not a WebAssembly component".into()),
            // `oras push` calls a file a tar archive unless it is told better.
            (_, [layer]) => layer.clone(),
            _ => {
                return Err(format!(
                    "it has {} files, where a plugin has one WebAssembly component",
                    image.layers.len()
                ));
            }
        };
        Ok((image, layer))
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Config<'a> {
    created: &'static str,
    architecture: &'static str,
    os: &'static str,
    layer_digests: [Digest; 1],
    component: World,
    sprag: &'a Manifest,
}

/// The part of a configuration that is Sprag's.
#[derive(Deserialize)]
pub(crate) struct Metadata {
    pub sprag: Option<Manifest>,
}

/// The configuration of a component. It has no date, so that the same file always gets the same digest.
pub(crate) fn config(component: &[u8], manifest: &Manifest) -> Caused<Bytes> {
    write(&Config {
        created: "1970-01-01T00:00:00Z",
        architecture: "wasm",
        os: "wasip2",
        layer_digests: [Digest::of(component)],
        component: World::of_plugin(component)?,
        sprag: manifest,
    })
}

#[derive(Default, Serialize)]
pub(crate) struct World {
    exports: Vec<String>,
    imports: Vec<String>,
}

impl World {
    /// Refuses a file that is no plugin, without compiling it.
    pub fn of_plugin(file: &[u8]) -> Caused<Self> {
        if !Parser::is_component(file) {
            let kind = if Parser::is_core_wasm(file) { "a core module" } else { "some other kind of file" };
            return Err(format!("it is not a WebAssembly component, but {kind}"));
        }
        let world = Self::read(file).map_err(|error| format!("it is not a valid component: {error}"))?;
        let is_plugin = world.exports.iter().any(|name| name.starts_with("sprag:activity/activities@"));
        is_plugin.then_some(world).ok_or("it is a component, but does not export `sprag:activity/activities`".into())
    }

    fn read(mut rest: &[u8]) -> wasmparser::Result<Self> {
        let (mut world, mut parser) = (Self::default(), Parser::new(0));
        while let Chunk::Parsed { consumed, payload } = parser.parse(rest, true)? {
            rest = rest.get(consumed..).unwrap_or_default();
            match payload {
                Payload::ComponentImportSection(imports) => {
                    imports.into_iter().try_for_each(|it| it.map(|it| world.imports.push(it.name.name.into())))?;
                }
                Payload::ComponentExportSection(exports) => {
                    exports.into_iter().try_for_each(|it| it.map(|it| world.exports.push(it.name.name.into())))?;
                }
                Payload::ModuleSection { unchecked_range, .. } | Payload::ComponentSection { unchecked_range, .. } => {
                    rest = rest.get(unchecked_range.len()..).unwrap_or_default();
                }
                Payload::End(_) => break,
                _ => {}
            }
        }
        Ok(world)
    }
}

pub(crate) fn parse<T: DeserializeOwned>(what: &str, json: &[u8]) -> Caused<T> {
    serde_json::from_slice(json).map_err(|error| format!("{what} cannot be read: {:.200}", error.to_string()))
}

pub(crate) fn write(value: &impl Serialize) -> Caused<Bytes> {
    serde_json::to_vec(value).map(Bytes::from).map_err(|error| error.to_string())
}
