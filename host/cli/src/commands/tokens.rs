//! `token`.

use clap::Subcommand;
use sprag::{Actor, Json};

use super::{Common, paging::Paging};
use crate::{
    client::Request,
    exit::{Exit, Result},
    print,
};

#[derive(Subcommand)]
pub enum Token {
    /// Print a new token for a user
    Create {
        /// The user's name, which history records
        user: String,
        /// admin, client, viewer, delegate, or a group for tasks; give several, or use commas
        #[arg(long = "role", value_name = "ROLE", num_args = 1.., value_delimiter = ',')]
        roles: Vec<String>,
    },
    /// List the tokens, without their secrets
    List(Paging),
    /// Make a token useless
    Revoke {
        /// Its id, from `token list`
        id: String,
    },
}

impl Token {
    pub(super) async fn run(self, common: &Common) -> Result<Exit> {
        let request = match self {
            Self::List(paging) => return paging.print::<sprag::Token>(Request::get(&["tokens"]), common).await,
            Self::Revoke { id } => Request::delete(&["tokens", &id]),
            Self::Create { user, roles } => {
                let is_meant =
                    |role: &String| Actor::BUILT_IN.into_iter().find(|it| role != it && role.eq_ignore_ascii_case(it));
                for meant in roles.iter().filter_map(is_meant) {
                    print::warning(format_args!("this is only a group: the role `{meant}` is written in lower case"));
                }
                let roles = Json::array(roles.into_iter().map(Json::from));
                Request::post(&["tokens"]).body(Json::object([("user", user.into()), ("roles", roles)]))
            }
        };
        common
            .quietly(async |client| {
                let answer = client.send(&request).await?;
                match answer.get("token").and_then(Json::as_str) {
                    Some(_) if common.json => print::json(&answer),
                    Some(token) => print::text(token),
                    None => Ok(()),
                }
            })
            .await
    }
}
