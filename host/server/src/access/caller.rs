//! The caller of a route, as an argument of its handler.

use std::{marker::PhantomData, sync::Arc};

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, StatusCode, header, request::Parts},
};
use sprag::{Actor, Event, Name};

use crate::{
    Api,
    openapi::{Describe, Operation},
    response::{Problem, Result},
};

const ADMIN: &str = Actor::ADMIN;
const CLIENT: &str = Actor::CLIENT;
const VIEWER: &str = Actor::VIEWER;
const DELEGATE: &str = Actor::DELEGATE;

/// Those whom a route is for.
pub(crate) trait Audience {
    /// A caller needs one of these. If there are none, any token does.
    const ROLES: &[&str];

    fn includes(actor: &Actor) -> bool {
        Self::ROLES.is_empty() || Self::ROLES.iter().any(|role| actor.has(role))
    }
}

macro_rules! audiences {
    ($($(#[$doc:meta])* $name:ident = $roles:expr;)*) => {$(
        $(#[$doc])*
        pub(crate) enum $name {}

        impl Audience for $name {
            const ROLES: &[&str] = &$roles;
        }
    )*};
}

audiences! {
    /// Operates instances, writes state and makes tokens.
    Admin = [ADMIN];
    /// Starts instances and sends messages.
    Client = [ADMIN, CLIENT];
    /// Reads instances.
    Reader = [ADMIN, CLIENT, VIEWER];
    /// Reads everything.
    Viewer = [ADMIN, VIEWER];
    /// Acts for other users.
    Delegate = [ADMIN, DELEGATE];
    /// Has tasks and an inbox. The engine decides which.
    Anyone = [];
}

/// Someone with a valid token, who is among `A`.
pub(crate) struct Caller<A> {
    /// The token's owner, whose roles alone open routes.
    pub owner: Arc<Actor>,
    /// The user whom a delegate names.
    named: Option<Actor>,
    audience: PhantomData<fn() -> A>,
}

impl<A> Caller<A> {
    /// Who starts an instance, acts on a task or reads an inbox.
    pub fn person(&self) -> &Actor {
        self.named.as_ref().unwrap_or(&self.owner)
    }

    /// Whose tasks the caller sees, unless it is everyone's.
    pub fn sees_tasks_of(&self) -> Option<&Actor> {
        Some(self.person()).filter(|person| !Viewer::includes(person))
    }

    pub fn may_read_instances(&self) -> bool {
        Reader::includes(&self.owner)
    }

    pub fn may_hear(&self, event: &Event) -> bool {
        match event {
            Event::Lagged { .. } => true,
            Event::Instance { .. } => self.may_read_instances(),
            Event::Task { .. } | Event::Notice { .. } => self.sees_tasks_of().is_none_or(|person| event.is_for(person)),
            _ => Viewer::includes(&self.owner),
        }
    }
}

impl<A: Audience> FromRequestParts<Arc<Api>> for Caller<A> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self> {
        let owner = authenticate(api, &parts.headers).await?;
        require::<A>(&owner, "this")?;
        let named = named_user(&parts.headers, &owner)?;
        Ok(Self { owner, named, audience: PhantomData })
    }
}

impl<A: Audience> Describe for Caller<A> {
    fn describe(operation: &mut Operation) {
        operation.needs_token(A::ROLES);
    }
}

/// The owner of a request's token.
pub(crate) async fn authenticate(api: &Api, headers: &HeaderMap) -> Result<Arc<Actor>> {
    let unknown = |detail| Problem::new(StatusCode::UNAUTHORIZED, detail);
    let token = bearer(headers).ok_or_else(|| unknown("send a token, as `Authorization: Bearer TOKEN`"))?;
    if api.access.is_admin(token) {
        return Ok(api.admin.clone());
    }
    api.engine.authenticate(token).await?.ok_or_else(|| unknown("the token is not known"))
}

fn require<A: Audience>(actor: &Actor, what: &str) -> Result<()> {
    if A::includes(actor) {
        return Ok(());
    }
    Err(Problem::forbidden(format!("{what} needs the role `{}`, which {} lacks", A::ROLES.join("` or `"), actor.name)))
}

fn bearer(headers: &HeaderMap) -> Option<&[u8]> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.as_bytes().split_at_checked("Bearer ".len())?;
    scheme.eq_ignore_ascii_case(b"Bearer ").then(|| token.trim_ascii())
}

fn named_user(headers: &HeaderMap, owner: &Actor) -> Result<Option<Actor>> {
    const USER: header::HeaderName = header::HeaderName::from_static("sprag-user");
    const GROUPS: header::HeaderName = header::HeaderName::from_static("sprag-groups");
    if !headers.contains_key(USER) && !headers.contains_key(GROUPS) {
        return Ok(None);
    }
    require::<Delegate>(owner, "acting for another user")?;
    let values = |name| {
        let texts = headers.get_all(name).into_iter().map(|value| str::from_utf8(value.as_bytes()));
        texts
            .collect::<Result<Vec<_>, _>>()
            .map_err(|_| Problem::bad_request("Sprag-User or Sprag-Groups is not UTF-8"))
    };
    let [user] = values(USER)?[..] else {
        return Err(Problem::bad_request("acting for another user takes exactly one Sprag-User header"));
    };
    let groups = values(GROUPS)?.into_iter().flat_map(|list| list.split(',')).map(str::trim);
    let named = Actor::new(user.trim(), groups.filter(|group| !group.is_empty()));
    if let Some(role) = named.roles.iter().map(Name::as_str).find(|group| Actor::BUILT_IN.contains(group)) {
        return Err(Problem::forbidden(format!("`{role}` is a built-in role, which Sprag-Groups cannot confer")));
    }
    named.check()?;
    Ok(Some(named))
}
