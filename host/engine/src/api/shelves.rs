//! Values that the layers above the engine keep in its store, out of any activity's reach.

use sprag_types::Json;

use super::{check_name, state::write, state_value};
use crate::{
    Engine,
    error::Result,
    node::transact,
    rows::{RowKey, Table},
};

fn shelf_key(shelf: &str, name: &str) -> Result<RowKey> {
    check_name("the shelf", shelf).and(check_name("the name", name))?;
    Ok(Table::Shelf.key().text(shelf).raw(name))
}

impl Engine {
    /// What [`Engine::shelve`] last put under a name, such as the user behind a token's hash.
    pub async fn shelved(&self, shelf: &str, name: &str) -> Result<Option<Json>> {
        let (node, key) = (self.node(), shelf_key(shelf, name)?);
        transact!(node, |work| async { Ok(work.txn.get(&key).await?) })?.map(|row| state_value(&row)).transpose()
    }

    /// Keeps a value under a name, or with `None` removes it.
    pub async fn shelve(&self, shelf: &str, name: &str, value: Option<Json>) -> Result<()> {
        let (node, key) = (self.node(), shelf_key(shelf, name)?);
        transact!(node, |work| write(work, &key, value.as_ref()))
    }
}
