//! Reads requests again, long after route has.

use std::time::Duration;

use anyhow::{Result, ensure};
use bellwire_connectors::log::Bell;
use bellwire_schemas::{Rejection, SendRequest};

use crate::{
    decode::{Claim, Decoded, Decoder, WriterSchemas},
    plant::{Plant, uptime},
};

const REGISTRY_PATIENCE: Duration = Duration::from_secs(15);

pub struct Originals {
    decoder: Decoder,
    bell: Bell,
}

impl Originals {
    pub fn new(plant: &Plant) -> Self {
        let (registry, bell) = (plant.registry.clone(), Bell::default());
        let schemas = registry.map(|it| WriterSchemas::start(it, &plant.runtime, bell.clone()));
        Self { decoder: Decoder::new(schemas), bell }
    }

    pub fn read(&mut self, bytes: &[u8]) -> Result<Result<SendRequest, Rejection>> {
        let began = uptime();
        loop {
            match self.decoder.decode(bytes) {
                Decoded::Request(request) => return Ok(Ok(request)),
                Decoded::Rejected(rejection) => return Ok(Err(rejection)),
                Decoded::AwaitsSchema(_) => self.bell.wait(Duration::from_millis(200)),
            }
            ensure!(uptime() < began + REGISTRY_PATIENCE, "the schema registry does not answer");
        }
    }

    pub fn claim(&mut self, bytes: &[u8]) -> Result<Option<Claim>> {
        // Reading fetches its schema.
        self.read(bytes).map(|_| self.decoder.claim(bytes))
    }
}
