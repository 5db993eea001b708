//! Single send events, as fast as they are taken.

use bellwire_sandbox::Provider::{self, Apns, Fcm};
use bellwire_schemas::Lane;

use crate::{
    measurement::Measurement,
    peers::{
        gorush::{self, Work},
        h2load,
    },
    pipeline::{
        Ingress::{self, EmbeddedHttp, KafkaAvro, KafkaJson},
        Traffic,
    },
    plan::Plan,
    report::{Figure, Section, Target, Unit},
};

const RUNS: [(&str, Ingress, Provider); 6] = [
    ("kafka avro apns", KafkaAvro, Apns),
    ("kafka avro fcm", KafkaAvro, Fcm),
    ("kafka json apns", KafkaJson, Apns),
    ("kafka json fcm", KafkaJson, Fcm),
    ("embedded http apns", EmbeddedHttp, Apns),
    ("embedded http fcm", EmbeddedHttp, Fcm),
];
const TIMES_GORUSH: f64 = 2.0;

pub fn run(plan: &Plan) -> Section {
    let count = plan.events.unwrap_or(plan.size(1_000_000, 20_000));
    let mut section = Section::new("events");
    if plan.wants("h2load") {
        let measured = plan.median("h2load", Measurement::seconds, || h2load::measure(plan, count));
        let row = section.keep("h2load", measured).map(|it| it.throughput_row("h2load"));
        section.rows.extend(row);
    }
    let latency_ms = plan.latency.unwrap_or(0);
    let work = Work { count, latency_ms };
    let peer = run_gorush(plan, &mut section, "gorush 1-token", gorush::ONE_TOKEN, work);
    if plan.gorush.is_none() {
        section.note("GORUSH is not set, so gorush did not run and there is no ratio to it");
    }

    let runs: Vec<_> = RUNS.into_iter().filter(|(name, ..)| plan.wants(name)).collect();
    if runs.iter().any(|(_, ingress, _)| *ingress != EmbeddedHttp) {
        section.keep("warm-up", super::warm_up(plan, Lane::Normal, None, count));
    }
    for (name, ingress, provider) in runs {
        let traffic = Traffic { ingress, provider, lane: Lane::Normal, gap: None };
        let measured = plan
            .median(name, Measurement::seconds, || traffic.measure_behind(plan, count, latency_ms));
        let Some(measured) = section.keep(name, measured) else { continue };
        let mut row = measured.throughput_row(name);
        for figure in ["receipts_done", "store_done"] {
            row.aim(figure, Target::Under(measured.seconds()));
        }
        if let Some(peer) = peer.as_ref().filter(|_| provider == Apns) {
            let ratio = Figure::new("to_gorush", Unit::Ratio, measured.rate() / peer.rate());
            row.figures.insert(2, ratio);
            row.aim("to_gorush", Target::AtLeast(TIMES_GORUSH));
        }
        section.rows.push(row);
    }
    section
}

/// Sweeps on a tenth of the work, and gives the best setting's run on all of it.
pub(super) fn run_gorush(
    plan: &Plan,
    section: &mut Section,
    name: &str,
    tunings: &[gorush::Tuning],
    work: Work,
) -> Option<Measurement> {
    if plan.gorush.is_none() || !plan.wants(name) {
        return None;
    }
    let tenth = Work { count: work.count.div_ceil(10), ..work };
    let finalists = section.keep(name, gorush::sweep(plan, tunings, tenth))?;
    let runs = finalists.into_iter().filter_map(|tuning| {
        let run = plan.median(name, Measurement::seconds, || gorush::measure(plan, tuning, work));
        Some((tuning, section.keep(name, run)?))
    });
    let (best, measured) = runs.min_by_key(|(_, it)| it.sending)?;
    section.note(format!("{name} was fastest with {best}"));
    section.rows.push(measured.throughput_row(name));
    Some(measured)
}
