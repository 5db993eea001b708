//! How long a campaign must take.

use std::time::Duration;

use bellwire_schemas::{
    Name, Rate, Span,
    campaign::{Forecast, StagingReport},
};

/// For the part `left`, from 0 to 1, of a staged audience.
pub fn forecast(
    report: &StagingReport,
    left: f64,
    (pace, ramp): (Rate, Option<Span>),
    quota: impl Fn(&Name) -> Rate,
    lifetime: Duration,
) -> Forecast {
    let mut forecast = Forecast::default();
    let mut consider = |seconds: f64, limit: String| {
        if seconds > forecast.seconds {
            (forecast.seconds, forecast.limited_by) = (seconds, Some(limit));
        }
    };
    let sends = report.addresses() as f64 * left;
    consider(sends / pace.each_second(), format!("the pace of {pace}"));
    if let Some(ramp) = ramp {
        // A straight ramp sends half of what the full rate would in the same time.
        let (flat, span) = (sends / pace.each_second().min(super::RAMP_TOP), ramp.0.as_secs_f64());
        let ramped = if flat < span / 2.0 { (2.0 * flat * span).sqrt() } else { span / 2.0 + flat };
        let ramped = if pace == Rate::MAX { ramped.min(span) } else { ramped };
        consider(ramped, format!("the pace of {pace} with its ramp of {ramp}"));
    }
    let mut quota_seconds = std::collections::BTreeMap::new();
    for (provider, addresses) in &report.by_provider {
        let quota = quota(provider);
        if quota != Rate::MAX {
            let seconds = *addresses as f64 * left / quota.each_second();
            consider(seconds, format!("the quota of provider {provider}, {quota}"));
            quota_seconds.insert(provider.clone(), seconds);
        }
    }
    Forecast {
        quota_seconds,
        outlasts_lifetime: forecast.seconds > lifetime.as_secs_f64(),
        ..forecast
    }
}
