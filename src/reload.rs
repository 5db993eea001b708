//! Takes up changes to the configuration, the templates and the providers' key files, while `serve` runs.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use bellwire_api::ApiSettings;
use bellwire_schemas::Name;
use bellwire_topology::{Front, Role};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::watch,
    task::spawn_blocking,
    time::timeout,
};

use crate::config::{Config, Written};

const LOOK_EVERY: Duration = Duration::from_millis(500);

/// Tells one version of a file from another. Links are followed, so a swapped one shows too.
#[derive(Clone, PartialEq)]
struct Stamp {
    inode: u64,
    length: u64,
    changed_at: (i64, i64),
}

/// `None` for what is missing, or is a pipe or the like.
type Stamps = BTreeMap<PathBuf, Option<Stamp>>;

fn stamps(paths: impl IntoIterator<Item: AsRef<Path>>) -> Stamps {
    let stamp = |path: &Path| {
        let file = fs::metadata(path).ok().filter(|it| it.is_file() || it.is_dir())?;
        let changed_at = (file.ctime(), file.ctime_nsec());
        Some(Stamp { inode: file.ino(), length: file.len(), changed_at })
    };
    paths.into_iter().map(|path| (path.as_ref().into(), stamp(path.as_ref()))).collect()
}

/// A configuration, with the files of each provider that this process sends through.
struct Version {
    written: Written,
    files: BTreeMap<Name, Stamps>,
    templates: Stamps,
}

impl Version {
    fn of(config: &Config, roles: &[Role]) -> Self {
        let providers = config.pipeline.providers.iter();
        let own = providers.filter(|(name, _)| roles.iter().any(|role| role.delivers(name)));
        let files = own.map(|(name, provider)| (name.clone(), stamps(provider.files())));
        Self {
            written: config.written.clone(),
            files: files.collect(),
            templates: stamps(&config.template_paths),
        }
    }

    fn all_files(&self) -> Stamps {
        self.files.values().chain([&self.templates]).flat_map(Stamps::clone).collect()
    }

    fn providers_changed_since(&self, running: &Self) -> Vec<Name> {
        let changed = self.files.iter().filter(|(name, files)| {
            running.files.get(*name) != Some(*files)
                || !self.written.keeps_provider(&running.written, name)
        });
        changed.map(|(name, _)| name.clone()).collect()
    }
}

pub struct Reloader {
    files: Files,
    hang_ups: Signal,
}

/// Each file is stamped before it is read, so a write in between shows as another change.
struct Files {
    path: PathBuf,
    roles: Vec<Role>,
    running: Version,
    /// As of the last attempt, whatever became of it.
    tried: Stamps,
    last_seen: Stamps,
}

impl Reloader {
    /// Reads the first version. From here on, SIGHUP does not end the process.
    pub fn load(path: &Path, roles: &[Role]) -> Result<(Self, Config)> {
        let hang_ups = signal(SignalKind::hangup())?;
        let mut tried = stamps([path]);
        let config = Config::load(path)?;
        let running = Version::of(&config, roles);
        tried.extend(running.all_files());
        let (path, roles, last_seen) = (path.into(), roles.into(), tried.clone());
        Ok((Self { files: Files { path, roles, running, tried, last_seen }, hang_ups }, config))
    }

    /// Runs until it is dropped.
    pub async fn follow(self, front: Arc<Front>, keys: watch::Sender<ApiSettings>) -> Result<()> {
        let Self { mut files, mut hang_ups } = self;
        loop {
            let asked = timeout(LOOK_EVERY, hang_ups.recv()).await.is_ok();
            let shared = front.clone();
            let looking = spawn_blocking(move || {
                let result = (asked || files.have_changed()).then(|| files.take_up(&shared));
                (files, result)
            });
            let result;
            (files, result) = looking.await?;
            match result {
                None => {}
                Some(Ok(settings)) => {
                    keys.send_replace(settings);
                    tracing::info!("the configuration was reloaded");
                    front.metrics().count_reload(true);
                }
                Some(Err(error)) => {
                    tracing::error!(
                        "the configuration was refused, and the old one stays: {error:#}"
                    );
                    front.metrics().count_reload(false);
                }
            }
        }
    }
}

impl Files {
    /// Only once they have stood still for a look, so that a writer has had time to finish.
    fn have_changed(&mut self) -> bool {
        let before = std::mem::replace(&mut self.last_seen, stamps(self.tried.keys()));
        self.last_seen == before && self.last_seen != self.tried
    }

    fn take_up(&mut self, front: &Front) -> Result<ApiSettings> {
        // If a template is at fault, mending it must bring another attempt.
        self.tried = stamps(self.tried.keys());
        let config = Config::load(&self.path)?;
        let new = Version::of(&config, &self.roles);
        self.tried.extend(new.all_files());

        let reopen = new.providers_changed_since(&self.running);
        (new.written.check_can_follow(&self.running.written))
            .and_then(|()| front.reload(&config.pipeline, &reopen))
            .map_err(|error| config.places.explain(error))?;
        self.running = new;
        Ok(config.api)
    }
}
