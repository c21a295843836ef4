//! The log, on standard error, and the export of spans.

use std::{io, sync::OnceLock};

use clap::ValueEnum;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, prelude::*};

use crate::{
    exit::{Failure, Result},
    print,
};

/// The target of the engine's spans.
const SPANS: &str = "sprag::span";

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// For people
    #[default]
    Text,
    /// One object to a line
    Json,
}

static FORMAT: OnceLock<Format> = OnceLock::new();

/// Whether all that goes to standard error must be a line of the log.
pub fn is_json() -> bool {
    FORMAT.get() == Some(&Format::Json)
}

/// Logs from this level up, unless `SPRAG_LOG` says otherwise.
pub fn begin(level: LevelFilter, format: Format) -> Result<()> {
    // Spans would slow every instance down, so they have to be asked for by name.
    let mut filter = Targets::new().with_default(level).with_target(SPANS, LevelFilter::OFF);
    filter = filter.with_target("sprag::activity", LevelFilter::INFO);
    if let Some(targets) = std::env::var("SPRAG_LOG").ok().filter(|targets| !targets.is_empty()) {
        let given = format!("{SPANS}=off,{targets}").parse();
        filter = given.map_err(|error| Failure::refused(format!("SPRAG_LOG: {error}")))?;
    }
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    let lines = match format {
        Format::Text => lines.with_ansi(print::has_colour()).boxed(),
        Format::Json => lines.json().flatten_event(true).with_current_span(false).boxed(),
    };
    let layers = vec![lines.with_filter(filter).boxed()];
    let is_exported = ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"]
        .iter()
        .any(|name| std::env::var_os(name).is_some_and(|endpoint| !endpoint.is_empty()));
    #[cfg(feature = "otlp")]
    let layers = Vec::from_iter(layers.into_iter().chain(is_exported.then(otlp::layer).transpose()?));
    tracing_subscriber::registry().with(layers).init();
    FORMAT.get_or_init(|| format);
    if is_exported && !cfg!(feature = "otlp") {
        tracing::info!("no spans are exported, as this sprag was built without the feature `otlp`");
    }
    Ok(())
}

/// Sends what is still buffered.
pub fn end() {
    #[cfg(feature = "otlp")]
    otlp::PROVIDER.get().map(opentelemetry_sdk::trace::SdkTracerProvider::shutdown);
}

#[cfg(feature = "otlp")]
mod otlp {
    use std::sync::OnceLock;

    use opentelemetry::trace::TracerProvider;
    use opentelemetry_otlp::SpanExporter;
    use opentelemetry_sdk::{Resource, trace::SdkTracerProvider};
    use tracing::level_filters::LevelFilter;
    use tracing_subscriber::{Layer, Registry, filter::Targets};

    use crate::exit::{Failure, Result};

    pub static PROVIDER: OnceLock<SdkTracerProvider> = OnceLock::new();

    /// The exporter takes its settings from the standard `OTEL_*` variables.
    pub fn layer() -> Result<Box<dyn Layer<Registry> + Send + Sync>> {
        // Its client would panic with no cryptography to choose.
        drop(sprag_sandbox::tls_provider().as_ref().clone().install_default());
        let exporter = SpanExporter::builder().with_http().build();
        let exporter = exporter.map_err(|error| Failure::refused(format!("spans cannot be exported: {error}")))?;
        let name = std::env::var("OTEL_SERVICE_NAME").unwrap_or_else(|_| "sprag".into());
        let provider = SdkTracerProvider::builder().with_resource(Resource::builder().with_service_name(name).build());
        let tracer = PROVIDER.get_or_init(|| provider.with_batch_exporter(exporter).build()).tracer("sprag");
        let layer = tracing_opentelemetry::layer().with_tracer(tracer).with_location(false).with_threads(false);
        Ok(layer.with_filter(Targets::new().with_target("sprag", LevelFilter::INFO)).boxed())
    }
}
