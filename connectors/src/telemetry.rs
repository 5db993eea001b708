//! Traces, over OTLP. Spans are made once their work has ended, so nothing is held open across a
//! wait or a batch, and a message carries only two ids.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use anyhow::{Context as _, Result, ensure};
use bellwire_schemas::{Channel, Digest, Millis, Secret, Share, Subject, Trace, Verdict};
use bytes::Bytes;
use http::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use opentelemetry::{
    Context, KeyValue,
    propagation::TextMapPropagator,
    trace::{
        Span, SpanBuilder, SpanContext, SpanId, SpanKind, Status, TraceContextExt, TraceFlags,
        TraceId, TraceState, TracerProvider,
    },
};
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::{
    Resource,
    propagation::TraceContextPropagator,
    trace::{Sampler, SdkTracer, SdkTracerProvider},
};
use serde::Deserialize;
use tokio::runtime::Handle;
use url::Url;

use crate::{hooks, tls};

pub const TRACEPARENT: &str = "traceparent";
const TRACES: &str = "/v1/traces";
const PATIENCE: Duration = Duration::from_secs(5);

/// The `[telemetry]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TelemetrySettings {
    /// A collector's OTLP/HTTP address, without `/v1/traces`.
    pub otlp: Url,
    /// Of the requests that come with no `traceparent`.
    #[serde(default)]
    pub sample: Share,
    #[serde(default)]
    pub headers: BTreeMap<String, Secret>,
    pub ca_file: Option<PathBuf>,
}

impl TelemetrySettings {
    /// Exports no spans, which a collector takes as it would any others.
    pub async fn check(&self) -> Result<String> {
        let export = self.client()?.post(self.traces_url());
        let export = export.header(CONTENT_TYPE, "application/x-protobuf").body("");
        hooks::call(export).await.map(|()| "the collector takes traces".into())
    }

    fn traces_url(&self) -> Url {
        let base = self.otlp.path().trim_end_matches('/').trim_end_matches(TRACES);
        let mut url = self.otlp.clone();
        url.set_path(&format!("{base}{TRACES}"));
        url
    }

    fn client(&self) -> Result<reqwest::Client> {
        let is_callable = hooks::is_callable(self.otlp.as_str());
        ensure!(is_callable, "telemetry.otlp: expected an http or https URL");
        ensure!(
            self.otlp.username().is_empty() && self.otlp.password().is_none(),
            "telemetry.otlp: give credentials in telemetry.headers, and not in the URL"
        );
        // Not left to the exporter, which drops a bad header in silence.
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            let place = || format!("telemetry.headers.{name}");
            let mut value = HeaderValue::from_str(value.expose()).with_context(place)?;
            value.set_sensitive(true);
            headers.insert(HeaderName::try_from(name).with_context(place)?, value);
        }
        let tls = tls::client_config(self.ca_file.as_deref()).context("telemetry.ca_file")?;
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .default_headers(headers)
            .redirect(reqwest::redirect::Policy::none())
            .timeout(PATIENCE);
        Ok(client.build()?)
    }
}

pub struct Tracer {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
    sample: Share,
}

impl Tracer {
    /// Spans that the collector does not take in time are dropped, and never hold a message up.
    pub fn new(settings: &TelemetrySettings) -> Result<Self> {
        let (client, sample) = (settings.client()?, settings.sample);
        let exporter = SpanExporter::builder()
            .with_http()
            .with_http_client(Courier { client, runtime: Handle::current() })
            .with_protocol(Protocol::HttpBinary)
            .with_endpoint(settings.traces_url())
            .build()
            .context("telemetry")?;
        let provider = SdkTracerProvider::builder()
            .with_resource(Resource::builder().with_service_name("bellwire").build())
            .with_sampler(Sampler::AlwaysOn)
            .with_batch_exporter(exporter)
            .build();
        Ok(Self { tracer: provider.tracer("bellwire"), provider, sample })
    }

    /// Spans a request's wait on its topic, if it is sampled. A producer's choice stands.
    pub fn routed(&self, traceparent: Option<&str>, subject: &Subject) -> Option<Trace> {
        let parent = traceparent.map(|text| {
            let carrier = HashMap::from([(TRACEPARENT.to_owned(), text.to_owned())]);
            TraceContextPropagator::new().extract_with_context(&Context::new(), &carrier)
        });
        let parent = match parent.filter(|it| it.span().span_context().is_valid()) {
            Some(parent) => parent.span().span_context().is_sampled().then(|| parent.clone())?,
            None => {
                let by_lot = || Digest(fastrand::u128(..).to_be_bytes());
                self.sample.includes(by_lot).then(Context::new)?
            }
        };
        let span = begin(format!("route {}", subject.lane), subject, subject.taken_at, [])
            .with_kind(SpanKind::Consumer)
            .start_with_context(&self.tracer, &parent);
        let ids = span.span_context();
        Some(Trace { trace_id: ids.trace_id().to_bytes(), span_id: ids.span_id().to_bytes() })
    }

    /// Spans one call to a provider.
    pub fn called(
        &self,
        (trace, subject): (Trace, &Subject),
        (provider, channel): (&str, Channel),
        began: Millis,
        verdict: &Verdict,
    ) {
        let parent = Context::new().with_remote_span_context(SpanContext::new(
            TraceId::from_bytes(trace.trace_id),
            SpanId::from_bytes(trace.span_id),
            TraceFlags::SAMPLED,
            true,
            TraceState::NONE,
        ));
        let more = [("bellwire.provider", provider), ("bellwire.channel", channel.as_str())];
        let mut span = begin(format!("send {provider}"), subject, began, more)
            .with_kind(SpanKind::Client)
            .start_with_context(&self.tracer, &parent);
        if !matches!(verdict, Verdict::Accepted(_)) {
            let reason = verdict.fault().map_or("turned_away", |fault| fault.reason.as_str());
            span.set_status(Status::error(reason));
        }
    }

    /// Sends what is left, and blocks for a few seconds at most.
    pub fn close(&self) {
        if let Err(error) = self.provider.shutdown_with_timeout(PATIENCE) {
            tracing::warn!("the last spans were not exported: {error}");
        }
    }
}

fn begin<'a>(
    name: String,
    Subject { service, id, category, lane, .. }: &'a Subject,
    at: Millis,
    more: impl IntoIterator<Item = (&'static str, &'a str)>,
) -> SpanBuilder {
    let common = [
        ("bellwire.service", service.as_str()),
        ("bellwire.id", id),
        ("bellwire.category", category),
        ("bellwire.lane", lane.as_str()),
    ];
    let all = common.into_iter().chain(more).map(|(key, text)| KeyValue::new(key, text.to_owned()));
    let at: SystemTime = UNIX_EPOCH + at.since(Millis(0));
    SpanBuilder::from_name(name).with_start_time(at).with_attributes(all)
}

/// The exporter's thread has no runtime of its own.
#[derive(Debug)]
struct Courier {
    client: reqwest::Client,
    runtime: Handle,
}

#[async_trait::async_trait]
impl HttpClient for Courier {
    async fn send_bytes(
        &self,
        request: http::Request<Bytes>,
    ) -> Result<http::Response<Bytes>, HttpError> {
        let (client, request) = (self.client.clone(), request.try_into()?);
        let answer = self.runtime.spawn(async move { client.execute(request).await }).await?;
        let status = (answer.map_err(reqwest::Error::without_url))
            .inspect_err(|error| tracing::warn!("the trace collector does not answer: {error}"))?
            .status();
        if !status.is_success() {
            tracing::warn!("the trace collector answered {status}");
        }
        Ok(http::Response::builder().status(status).body(Bytes::new())?)
    }
}
