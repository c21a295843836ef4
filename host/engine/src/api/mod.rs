//! What [`Engine`](crate::Engine) offers, by topic.

mod backup;
mod counts;
mod deployments;
mod history;
mod instances;
mod messages;
mod node;
mod operate;
mod paging;
mod people;
mod queues;
mod start;
mod state;
mod tokens;
mod watching;

pub use counts::Counts;
pub use deployments::Deployment;
pub use history::Visits;
pub use instances::Filter;
pub use messages::{Envelope, Sent};
pub(crate) use node::Progress;
pub use node::{ClusterNode, NodeInfo, Phase, RunningActivity};
pub use paging::{Page, Paging};
pub use queues::QueueInfo;
pub use start::Start;
pub use state::StateEntry;
pub(crate) use state::{describe_state_key, state_entry, state_key, state_range, state_value};
pub(crate) use tokens::TokenCache;
pub use tokens::{NewToken, Token};

use crate::{Error, error::Result, node::Node};

impl Node {
    /// Holds back what has been read, or found missing, until a power cut could not change it.
    async fn once_durable<T>(&self, read: Result<T>) -> Result<T> {
        self.db.durable(self.db.mark()).await?;
        read
    }
}

/// Refuses a name that could not go into a key, a path or a log as it is.
fn check_name(what: &str, name: &str) -> Result<()> {
    let most = sprag_types::Name::MAX_BYTES;
    if name.len() > most {
        return Err(Error::TooLarge(format!("{what} is longer than {most} bytes")));
    }
    if name.is_empty() || name.contains(char::is_control) {
        return Err(Error::Invalid(format!("{what} is empty or has a control character in it")));
    }
    Ok(())
}
