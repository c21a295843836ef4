//! Finding an instance that has left the live tables.

use sprag_store::Db;
use sprag_types::Name;

use super::files::Place;
use crate::{
    Error, Instance, Status, Summary,
    error::Result,
    instance::{Head, id_key},
    node::Node,
    rows::{self, Table},
    serial::Serial,
};

pub(crate) struct Found {
    pub db: Db,
    pub serial: Serial,
    head: Head,
    place: Option<Place>,
}

impl Found {
    pub fn status(&self) -> Status {
        self.head.record.status
    }
}

pub(crate) fn gone(id: &str) -> Error {
    Error::Gone(format!("instance {id} has ended, and its result is no longer kept or its archive is missing"))
}

/// An instance's record, unless its batch was never finished.
pub(super) async fn stored(db: &Db, serial: Serial) -> Result<Option<(Head, Option<Place>)>> {
    let Some(row) = db.get(&Table::Archive.of(serial)).await? else { return Ok(None) };
    let head = Head::read(&row)?;
    match rows::decode::<Option<Place>>(&head.values)? {
        Some(place) if db.get(&place.file.key()).await?.is_none() => Ok(None),
        place => Ok(Some((head, place))),
    }
}

pub(crate) async fn find(node: &Node, id: &str) -> Result<Found> {
    let missing = || Error::NotFound(format!("there is no instance `{}`", id.escape_debug()));
    let taken = if id.len() <= Name::MAX_BYTES { node.db.get(&id_key(id)).await? } else { None };
    let taken = taken.map(|row| rows::decode(&row)).transpose()?;
    let serial = taken.or(Serial::parse(id)).ok_or_else(missing)?;
    // The engine's own store has what was archived before `to` named another.
    let (mut db, mut record) = (node.db.clone(), stored(&node.db, serial).await?);
    if let Some(settings) = node.shared.options.archive.as_ref().filter(|it| it.elsewhere && record.is_none()) {
        db = settings.db(node).await?;
        record = stored(&db, serial).await?;
    }
    let (head, place) = record.filter(|(head, _)| head.origin.identity.id == id).ok_or_else(|| match taken {
        Some(_) => gone(id),
        None => missing(),
    })?;
    Ok(Found { db, serial, head, place })
}

pub(crate) async fn instance(node: &Node, id: &str) -> Result<Instance> {
    let Found { head, place, .. } = find(node, id).await?;
    let data = match place.zip(node.shared.options.archive.as_ref()) {
        Some((place, settings)) => place.read(&settings.folder).await?,
        None => None,
    };
    let bare = || Instance { data_gone: true, ..Summary::from(head).into() };
    Ok(Instance { archived: true, ..data.filter(|data| data.id == id).unwrap_or_else(bare) })
}
