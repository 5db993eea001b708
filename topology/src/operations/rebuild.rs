//! Writes the log's outcomes to the store again, beside the stage that keeps it up to date.

use anyhow::Result;
use bellwire_processors::fold;
use bellwire_schemas::{
    Name, Report,
    operations::{RebuildReport, RebuildRequest},
};

use super::{
    job::{self, Job, Progress},
    ledger::scan_outcomes,
};
use crate::{
    Front, FrontError,
    front::from_log,
    mirror::Feed,
    plant::Plant,
    projection::{MOST_OUTCOMES, Window},
    scan::Scanner,
};

fn count(reports: &[Report]) -> usize {
    reports.iter().map(|report| report.outcomes.len()).sum()
}

fn write(
    plant: &Plant,
    reports: Vec<Report>,
    progress: &mut Progress<RebuildReport>,
) -> Result<()> {
    let mut window = Window::of(plant, reports, None);
    progress.pace(count(&window.kept), plant.settings.store.write_rate)?;
    window.store(plant)?;
    progress.report.outcomes += count(&window.kept) as u64;
    // So that both counts are of the same kind.
    fold::drop_superseded(&mut window.withheld);
    progress.report.erased += count(&window.withheld) as u64;
    Ok(())
}

impl Front {
    pub async fn rebuild(
        &self,
        RebuildRequest { since }: RebuildRequest,
        by: Name,
    ) -> Result<Job<RebuildReport>, FrontError> {
        from_log(self.plant.mirror.catch_up(Feed::OptOuts)).await?;
        self.plant.store.ping().await?;
        self.note(by, "began to rebuild delivery state".into()).await?;
        Ok(job::start(&self.plant, RebuildReport::default(), move |plant, progress| {
            let (scanner, mut window, mut size) = (&mut Scanner::new(&*plant.log)?, Vec::new(), 0);
            scan_outcomes((plant, scanner), since.unwrap_or_default(), |_, reports| {
                size += count(&reports);
                window.extend(reports);
                if size >= MOST_OUTCOMES {
                    size = 0;
                    write(plant, std::mem::take(&mut window), progress)?;
                }
                progress.tick()
            })?;
            write(plant, window, progress)
        }))
    }
}
