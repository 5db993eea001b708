//! Reaching a CQL cluster, and creating what Bellwire needs on it.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, bail, ensure};
use scylla::{
    client::{
        execution_profile::ExecutionProfile, session::Session, session_builder::SessionBuilder,
    },
    cluster::Node,
    policies::load_balancing::{DefaultPolicy, NodeIdentifier, SingleTargetLoadBalancingPolicy},
    statement::{Consistency, Statement, prepared::PreparedStatement},
};

use super::provider_ids;
use crate::store::{Shelf, StoreSettings, layout::Index, settings::DAY};

/// A change to the tables raises this, and adds its statements to [`Cluster::missing`].
const FORMAT: i32 = 1;
const FORMAT_TABLE: &str = "format";
const USUAL_REPLICATION: usize = 3;
const LONGEST_CONNECT: Duration = Duration::from_secs(8);
/// ScyllaDB refuses a table whose TTL spans more than 50.
const COMPACTION_WINDOWS: u64 = 30;

pub fn table(index: Index) -> &'static str {
    match index {
        Index::ById => "outcomes_by_id",
        Index::ByUser => "outcomes_by_user",
    }
}

/// Checks all that can be checked without a connection.
pub fn session_builder(settings: &StoreSettings) -> anyhow::Result<SessionBuilder> {
    let mut builder = SessionBuilder::new()
        .known_nodes(&settings.nodes)
        .keyspaces_to_fetch([&settings.keyspace])
        .fetch_full_schema_metadata(false);
    if let Some((username, password)) = settings.username.as_ref().zip(settings.password.as_ref()) {
        builder = builder.user(username, password.expose());
    }
    if let Some(ca_file) = &settings.ca_file {
        let tls = crate::tls::client_config(Some(ca_file)).context("in [store]")?;
        builder = builder.tls_context(Some(Arc::new(tls)));
    }
    Ok(builder)
}

pub struct Cluster {
    pub session: Session,
    /// Quoted, since it may be a word of CQL.
    pub keyspace: String,
    datacenter: String,
    local_nodes: Vec<Arc<Node>>,
    settings: StoreSettings,
}

impl Cluster {
    pub async fn reach(builder: &SessionBuilder, settings: &StoreSettings) -> anyhow::Result<Self> {
        let profile = ExecutionProfile::builder()
            .consistency(Consistency::LocalQuorum)
            .request_timeout(Some(Duration::from_secs(15)));
        let mut handle = profile.clone().build().into_handle();
        let builder = builder.clone().default_execution_profile_handle(handle.clone());
        let nodes = settings.nodes.join(", ");
        let session = match tokio::time::timeout(LONGEST_CONNECT, builder.build()).await {
            Ok(Ok(session)) => session,
            // The driver's message already holds its causes.
            Ok(Err(error)) => bail!("cannot connect to {nodes}: {error}"),
            Err(_) => bail!("cannot connect to {nodes}: no answer in {LONGEST_CONNECT:?}"),
        };

        let mut local_nodes = session.get_cluster_state().get_nodes_info().to_vec();
        let datacenter = local_datacenter(&local_nodes, &settings.nodes).await?;
        local_nodes.retain(|node| node.datacenter.as_ref() == Some(&datacenter));
        let routing = DefaultPolicy::builder().prefer_datacenter(datacenter.clone());
        let routing = routing.token_aware(true).build();
        handle.map_to_another_profile(profile.load_balancing_policy(routing).build());

        let keyspace = format!("\"{}\"", settings.keyspace);
        Ok(Self { session, keyspace, datacenter, local_nodes, settings: settings.clone() })
    }

    /// For statements that may be repeated.
    pub async fn prepare(&self, text: String) -> anyhow::Result<PreparedStatement> {
        let mut statement = self.session.prepare(text).await?;
        statement.set_is_idempotent(true);
        Ok(statement)
    }

    pub async fn describe(&self) -> anyhow::Result<String> {
        let Self { keyspace, datacenter, local_nodes, .. } = self;
        let up = local_nodes.iter().filter(|node| node.is_connected()).count();
        self.check_format_if_any().await?;
        let state = match self.missing()?.is_empty() {
            true => "is ready",
            false => "and its tables will be created as needed",
        };
        let nodes = local_nodes.len();
        Ok(format!("{up} of {nodes} nodes up in {datacenter}; keyspace {keyspace} {state}"))
    }

    /// Changes no schema that is already there, so a role with no right to do so can run.
    pub async fn set_up(&self) -> anyhow::Result<()> {
        self.check_format_if_any().await?;
        let missing = self.missing()?;
        if !missing.is_empty() {
            // Two Cassandra nodes that create one table at once give it two ids. So every process
            // asks the same node.
            let up = self.local_nodes.iter().filter(|node| node.is_connected());
            let chosen = up.min_by_key(|node| node.host_id).context("no node is connected")?;
            let only =
                SingleTargetLoadBalancingPolicy::new(NodeIdentifier::Node(chosen.clone()), None);
            for text in missing {
                let mut statement = Statement::new(text);
                statement.set_load_balancing_policy(Some(only.clone()));
                let created = self.session.query_unpaged(statement, ()).await;
                created.with_context(|| format!("cannot set up keyspace {}", self.keyspace))?;
            }
            // The driver waits by itself only if this process was the one to create something.
            self.session.await_schema_agreement().await?;
            self.session.refresh_metadata().await?;
        }
        // A row for each version: an older Bellwire cannot overwrite what a newer one wrote.
        let insert = format!(
            "INSERT INTO {}.{FORMAT_TABLE} (part, version) VALUES ('outcomes', {FORMAT})",
            self.keyspace
        );
        self.session.query_unpaged(insert, ()).await?;
        Ok(())
    }

    pub async fn check_format(&self) -> anyhow::Result<()> {
        let select =
            format!("SELECT version FROM {}.{FORMAT_TABLE} WHERE part = 'outcomes'", self.keyspace);
        let versions = self.session.query_unpaged(select, ()).await?.into_rows_result()?;
        versions.rows::<(i32,)>()?.try_for_each(|row| crate::format::refuse_newer(row?.0, FORMAT))
    }

    async fn check_format_if_any(&self) -> anyhow::Result<()> {
        if self.has_table(FORMAT_TABLE) { self.check_format().await } else { Ok(()) }
    }

    fn has_table(&self, name: &str) -> bool {
        let state = self.session.get_cluster_state();
        state.get_keyspace(&self.settings.keyspace).is_some_and(|it| it.tables.contains_key(name))
    }

    /// The statements that create what is not there yet.
    fn missing(&self) -> anyhow::Result<Vec<String>> {
        let keyspace = &self.keyspace;
        let mut statements = Vec::new();
        if self.session.get_cluster_state().get_keyspace(&self.settings.keyspace).is_none() {
            let (datacenter, copies) = (self.datacenter.replace('\'', "''"), self.replication()?);
            statements.push(format!(
                "CREATE KEYSPACE IF NOT EXISTS {keyspace} WITH replication =
                 {{'class': 'NetworkTopologyStrategy', '{datacenter}': {copies}}}"
            ));
        }
        // Each row brings its own TTL, but ScyllaDB can be set to refuse TWCS without a default.
        let ttl = self.settings.retention.0.as_secs();
        let window = ttl.div_ceil(COMPACTION_WINDOWS * DAY.as_secs());
        let outcomes = |order| {
            format!(
                "(bucket int, position blob, outcome blob, PRIMARY KEY (bucket, position))
                 WITH CLUSTERING ORDER BY (position {order}) AND default_time_to_live = {ttl}
                 AND compaction = {{'class': 'TimeWindowCompactionStrategy',
                   'compaction_window_unit': 'DAYS', 'compaction_window_size': {window}}}"
            )
        };
        let format = "(part text, version int, PRIMARY KEY (part, version))".to_owned();
        let tables = Index::ALL.map(|index| (table(index), outcomes(index.order())));
        let shelves = Shelf::ALL.map(|shelf| (shelf.table(), super::book::SHAPE.to_owned()));
        let ids = (provider_ids::TABLE, provider_ids::shape(self.settings.retention.0));
        for (name, shape) in [(FORMAT_TABLE, format), ids].into_iter().chain(tables).chain(shelves)
        {
            if !self.has_table(name) {
                statements.push(format!("CREATE TABLE IF NOT EXISTS {keyspace}.{name} {shape}"));
            }
        }
        Ok(statements)
    }

    fn replication(&self) -> anyhow::Result<usize> {
        let nodes = self.local_nodes.len();
        let asked = self.settings.replication.map(|copies| usize::from(copies.get()));
        let copies = asked.unwrap_or(USUAL_REPLICATION.min(nodes));
        ensure!(
            copies <= nodes,
            "store.replication is {copies}, but datacenter {} has only {nodes} node(s)",
            self.datacenter
        );
        Ok(copies)
    }
}

/// The only datacenter, or else that of the first listed node.
async fn local_datacenter(nodes: &[Arc<Node>], listed: &[String]) -> anyhow::Result<String> {
    let first = nodes.iter().find_map(|node| node.datacenter.clone());
    if let Some(only) = first.filter(|it| nodes.iter().all(|n| n.datacenter.as_ref() == Some(it))) {
        return Ok(only);
    }
    for name in listed {
        for address in tokio::net::lookup_host(name).await.into_iter().flatten() {
            let node = nodes.iter().find(|node| node.address.ip() == address.ip());
            if let Some(datacenter) = node.and_then(|node| node.datacenter.clone()) {
                return Ok(datacenter);
            }
        }
    }
    bail!(
        "the cluster has several datacenters and none advertises an address in store.nodes: \
         list the local nodes, as host:port, by the addresses that they advertise"
    )
}
