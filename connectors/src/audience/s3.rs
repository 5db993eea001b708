//! Objects on S3, or on a server that speaks its protocol.

use std::{
    io::{self, Read},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use bytes::{Buf, Bytes};
use futures_util::TryStreamExt;
use object_store::{
    ClientOptions, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig,
    aws::{AmazonS3, AmazonS3Builder},
    path::Path,
};
use parking_lot::Mutex;
use tokio::{runtime::Runtime, sync::mpsc, task::JoinHandle};

use super::{
    Audience, Options,
    files::{self, Listing},
};

/// Objects come in parts, so that no connection idles while the reader is slow.
pub(super) const PART: u64 = 2 * 1024 * 1024;
const PARTS_AHEAD: usize = 8;

type Part = JoinHandle<object_store::Result<Bytes>>;

pub fn read(bucket: &str, prefix: &str, options: &Options) -> Result<Audience> {
    let location = format!("s3://{bucket}/{prefix}");
    let cannot_read = || format!("cannot read {location}");
    let runtime = super::runtime()?;
    let store = connect(bucket, options).with_context(cannot_read)?;
    let listing = runtime.block_on(list(&store, prefix)).with_context(cannot_read)?;
    files::read_listing(&location, listing, |files| {
        let (queue, parts) = mpsc::channel(PARTS_AHEAD);
        runtime.spawn(fetch(store, files.iter().map(|it| it.handle.clone()).collect(), queue));
        let downloads = Arc::new(Mutex::new(Downloads { parts, runtime }));
        files.into_iter().map(move |file| {
            let (downloads, unfetched) = (downloads.clone(), file.handle.size);
            Ok((file.name, Download { downloads, part: Bytes::new(), unfetched }))
        })
    })
}

fn connect(bucket: &str, options: &Options) -> Result<AmazonS3> {
    let has = |name| options.variable(name).is_some();
    let is = |name, value| options.variable(name).is_some_and(|it| it.eq_ignore_ascii_case(value));
    // Given nothing, the library would ask EC2's metadata address, which elsewhere never answers.
    ensure!(
        has("AWS_ACCESS_KEY_ID")
            || (has("AWS_WEB_IDENTITY_TOKEN_FILE") && has("AWS_ROLE_ARN"))
            || has("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")
            || (has("AWS_CONTAINER_CREDENTIALS_FULL_URI")
                && has("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"))
            || is("AWS_SKIP_SIGNATURE", "true")
            || is("AWS_EC2_METADATA_DISABLED", "false"),
        "no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or \
         AWS_EC2_METADATA_DISABLED=false for this EC2 instance's role, or \
         AWS_SKIP_SIGNATURE=true for a public bucket"
    );
    let settings = options.environment.keys().filter(|name| name.starts_with("AWS_"));
    let settings = settings.filter_map(|name| Some((name, options.variable(name)?)));
    let is_plain =
        |(name, url): (&String, &str)| name.contains("ENDPOINT") && url.starts_with("http:");
    let client = ClientOptions::new()
        .with_allow_http(settings.clone().any(is_plain))
        .with_timeout(Duration::from_secs(120))
        .with_read_timeout(Duration::from_secs(20));
    let retry = RetryConfig { retry_timeout: Duration::from_secs(30), ..RetryConfig::default() };
    let mut builder = AmazonS3Builder::new().with_client_options(client).with_retry(retry);
    for (name, value) in settings {
        if let Ok(key) = name.to_ascii_lowercase().parse() {
            builder = builder.with_config(key, value);
        }
    }
    // The library builds its own client, from the process's default. One may be set already.
    #[expect(
        deprecated,
        reason = "S3 does not require the post-quantum key exchange that ring lacks"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Ok(builder.with_bucket_name(bucket).build()?)
}

async fn list(store: &AmazonS3, prefix: &str) -> Result<Listing<ObjectMeta>> {
    let path = Path::parse(prefix)?;
    let mut listing = Listing::default();
    // The object comes first, since reading one needs no right to list the bucket.
    if let Some(name) = path.filename().filter(|_| !prefix.ends_with('/')) {
        match store.head(&path).await {
            Ok(object) => listing.add(name, object.size, object)?,
            Err(
                object_store::Error::NotFound { .. } | object_store::Error::PermissionDenied { .. },
            ) => {}
            Err(error) => return Err(error.into()),
        }
    }
    if listing.is_empty() {
        let mut objects = store.list(Some(&path));
        while let Some(object) = objects.try_next().await? {
            let name: Path = object.location.prefix_match(&path).into_iter().flatten().collect();
            if !name.parts().any(|part| files::is_hidden(part.as_ref())) {
                listing.add(name.as_ref(), object.size, object)?;
            }
        }
    }
    Ok(listing)
}

/// Starts the download of each part as soon as the queue has room for it.
async fn fetch(store: AmazonS3, objects: Vec<ObjectMeta>, queue: mpsc::Sender<Part>) {
    for object in objects {
        for start in (0..object.size).step_by(PART as usize) {
            let Ok(room) = queue.reserve().await else { return };
            let wanted = GetOptions {
                range: Some((start..object.size.min(start + PART)).into()),
                if_match: object.e_tag.clone(),
                ..GetOptions::default()
            };
            let (store, path) = (store.clone(), object.location.clone());
            room.send(tokio::spawn(
                async move { store.get_opts(&path, wanted).await?.bytes().await },
            ));
        }
    }
}

/// The parts of all the objects, in order.
struct Downloads {
    parts: mpsc::Receiver<Part>,
    runtime: Runtime,
}

impl Downloads {
    fn next_part(&mut self) -> io::Result<Bytes> {
        let part = self.parts.blocking_recv().ok_or(io::ErrorKind::BrokenPipe)?;
        self.runtime.block_on(part)?.map_err(|error| match error {
            object_store::Error::Precondition { .. } | object_store::Error::NotFound { .. } => {
                io::Error::other("the object was replaced or removed during the reading")
            }
            other => io::Error::other(other),
        })
    }
}

/// One object. It must be read to its end before the next one is begun.
struct Download {
    downloads: Arc<Mutex<Downloads>>,
    part: Bytes,
    unfetched: u64,
}

impl Read for Download {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.part.is_empty() && self.unfetched > 0 {
            self.part = self.downloads.lock().next_part()?;
            if self.part.len() as u64 != self.unfetched.min(PART) {
                return Err(io::Error::other("the object is not of the size that was listed"));
            }
            self.unfetched -= self.part.len() as u64;
        }
        (&mut self.part).reader().read(into)
    }
}
