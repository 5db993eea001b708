//! The format versions of tables and files. See docs/formats.md.

use anyhow::{Result, ensure};
use rusqlite::{Connection, TransactionBehavior};

pub fn refuse_newer(found: i32, known: i32) -> Result<()> {
    ensure!(
        found <= known,
        "it is in format {found}, and this Bellwire reads format {known}: upgrade it"
    );
    Ok(())
}

/// An SQLite file's version is the number of steps that it has been through.
pub fn version(file: &Connection, steps: &[&str]) -> Result<usize> {
    let found = file.pragma_query_value(None, "user_version", |row| row.get(0))?;
    refuse_newer(found, steps.len().try_into()?)?;
    Ok(found.try_into()?)
}

/// Takes an SQLite file through the steps that it lacks: all of them or none. A step that has been
/// released never changes, and a new one goes last.
pub fn migrate(file: &mut Connection, steps: &[&str]) -> Result<()> {
    let transaction = file.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for (step, reached) in steps.iter().zip(1..).skip(version(&transaction, steps)?) {
        transaction.execute_batch(step)?;
        transaction.pragma_update(None, "user_version", reached)?;
    }
    Ok(transaction.commit()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::StateFolder;

    #[test]
    fn each_step_runs_once_and_one_that_fails_changes_nothing() {
        let mut file = Connection::open_in_memory().unwrap();
        let steps = ["CREATE TABLE t (n); INSERT INTO t VALUES (1)", "UPDATE t SET n = n + 1", "?"];
        let state = |file: &Connection| -> (usize, i64) {
            let value = file.query_row("SELECT n FROM t", [], |row| row.get(0));
            (version(file, &steps).unwrap(), value.unwrap())
        };
        migrate(&mut file, &steps[..1]).unwrap();
        migrate(&mut file, &steps).unwrap_err();
        assert_eq!(state(&file), (1, 1));
        for _ in 0..2 {
            migrate(&mut file, &steps[..2]).unwrap();
            assert_eq!(state(&file), (2, 2));
        }
        assert_eq!(
            migrate(&mut file, &steps[..1]).unwrap_err().to_string(),
            "it is in format 2, and this Bellwire reads format 1: upgrade it"
        );
    }

    #[test]
    fn a_newer_state_file_is_refused_by_name() {
        let parent = tempfile::tempdir().unwrap();
        let folder = StateFolder::claim(parent.path()).unwrap();
        drop(folder.open("tally-0", 1).unwrap());
        let file = Connection::open(parent.path().join("0/tally-0.db")).unwrap();
        file.pragma_update(None, "user_version", 99).unwrap();
        drop(file);
        let error = format!("{:#}", folder.open("tally-0", 1).err().unwrap());
        assert!(error.contains("tally-0.db") && error.contains("in format 99"), "{error}");
    }
}
