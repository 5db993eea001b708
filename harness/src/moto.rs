//! moto, a stand-in for Amazon's services, on loopback.

use std::process::Command;

use tempfile::TempDir;

use crate::{Client, Process, test_variable, wait_for};

pub struct Moto {
    pub url: String,
    _process: Process,
    _folder: TempDir,
}

impl Moto {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new(test_variable("PYTHON"));
        command.args(["-m", "moto.server", "--host", "127.0.0.1", "--port", "0"]);
        let mut process = Process::spawn(&mut command, &folder.path().join("moto"));
        let url = wait_for("moto to listen", || {
            assert_eq!(process.exit_status(), None, "{}", process.stderr());
            let log = process.stderr();
            Some(log.split_once("Running on ")?.1.split_once('\n')?.0.to_owned())
        });
        Self { url, _process: process, _folder: folder }
    }

    /// Points a client of Amazon's here, and nowhere else for its credentials.
    pub fn environment(&self) -> [(&'static str, &str); 5] {
        [
            ("AWS_ENDPOINT_URL", &self.url),
            ("AWS_REGION", "us-east-1"),
            ("AWS_ACCESS_KEY_ID", "test"),
            ("AWS_SECRET_ACCESS_KEY", "test"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ]
    }

    /// Stores an object, and makes its bucket if need be.
    #[track_caller]
    pub fn put(&self, bucket: &str, key: &str, content: impl Into<Vec<u8>>) {
        let put = |path: &str, body: Vec<u8>| {
            // moto takes the service from the signature's scope, and checks nothing else of it.
            let signature = "AWS4-HMAC-SHA256 Credential=test/20300101/us-east-1/s3/aws4_request";
            let call = Client::new(&self.url, None).call("PUT", path);
            call.header("authorization", signature).body(body).reply().expect(200);
        };
        put(&format!("/{bucket}"), Vec::new());
        put(&format!("/{bucket}/{key}"), content.into());
    }
}
