//! `tunedb token`: makes, lists and revokes tokens. Only `create` ever prints a secret.

use std::io;

use serde_json::{Value, json};

use super::{
    Backend, Exit, json,
    output::{self, or_dash},
    pages,
};
use crate::{client::Client, model::Role, text::words::enum_word, wire::pb};

/// Make, list and revoke access tokens
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb token create --role admin --name ops --db /var/lib/tunedb/tunedb.sqlite
  TUNEDB_TOKEN=... tunedb token create --role write --name lab --server tunedb.internal:50051
  tunedb token revoke 5c1f09a7e3b2

Once a token has been made, every server on the database asks for one. \
A command with --db never needs one.")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a token and print it, this once
    Create {
        /// read; write, which also submits and imports; or admin, which also retracts, backs up
        /// and manages tokens
        #[arg(long)]
        role: Role,
        /// Who or what it is for
        #[arg(long)]
        name: Option<String>,
    },
    /// List tokens, without their secrets (the default)
    List,
    /// Make a token useless, for good
    Revoke {
        /// Its id, or the token itself
        id: String,
    },
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    match args.action.unwrap_or(Action::List) {
        Action::Create { role, name } => {
            let client = backend.connect_or_create().await?;
            create(&client, role, name.unwrap_or_default(), as_json).await?;
        }
        Action::List => {
            let client = backend.connect().await?;
            let mut tokens = pages::all(&client, pb::ListTokensRequest::default()).await?;
            tokens.sort_by(|a, b| a.create_time.total_cmp(&b.create_time));
            show(&tokens, as_json)?;
        }
        Action::Revoke { id } => {
            let client = backend.connect().await?;
            let request = pb::RevokeTokenRequest { id };
            let reply = client.admin().revoke_token(request).await?.into_inner();
            show(reply.token.as_slice(), as_json)?;
        }
    }
    Ok(Exit::Done)
}

async fn create(client: &Client, role: Role, name: String, as_json: bool) -> anyhow::Result<()> {
    let request = pb::CreateTokenRequest {
        role: pb::Role::from(role).into(),
        name,
    };
    let reply = client.admin().create_token(request).await?.into_inner();
    let token = reply.token.unwrap_or_default();
    if as_json {
        let mut object = to_json(&token);
        object["secret"] = reply.secret.into();
        json::print(&object)?;
    } else {
        output::line(reply.secret)?;
        output::note(format_args!(
            "made the {} token {}; it cannot be shown again",
            role.name(),
            token.id
        ));
    }
    Ok(())
}

fn show(tokens: &[pb::Token], as_json: bool) -> io::Result<()> {
    if as_json {
        json::print_each(tokens.iter().map(to_json))
    } else {
        let titles = ["ID", "ROLE", "NAME", "MADE", "REVOKED"];
        output::table(&titles, tokens.iter().map(row))
    }
}

fn to_json(token: &pb::Token) -> Value {
    json!({
        "id": token.id,
        "name": json::non_empty(&token.name),
        "role": enum_word(token.role().as_str_name()).unwrap_or_default(),
        "create_time": token.create_time,
        "revoke_time": token.revoke_time,
    })
}

fn row(token: &pb::Token) -> Vec<String> {
    vec![
        token.id.clone(),
        enum_word(token.role().as_str_name()).unwrap_or_default(),
        or_dash(&token.name),
        output::date(token.create_time),
        token.revoke_time.map_or("-".into(), output::date),
    ]
}
