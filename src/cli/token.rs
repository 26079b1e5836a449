//! `tunedb token`.

use serde_json::{Value, json};

use super::{Backend, Exit, json, output, pages};
use crate::{model::Role, text::words::enum_word, wire::pb};

/// Make, list and revoke access tokens
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb token create --role admin --name ops --db /var/lib/tunedb/tunedb.sqlite
  TUNEDB_TOKEN=... tunedb token create --role write --name lab --server tunedb.internal:50051
  tunedb token revoke 5c1f09a7e3b2

Once a token has been made, every server on the database asks for one. A command with --db never needs one.")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a token and print it, this once
    Create {
        /// read; write, which also submits and imports; or admin, which also retracts, backs up and manages tokens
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
            let request = pb::CreateTokenRequest {
                role: pb::Role::from(role).into(),
                name: name.unwrap_or_default(),
            };
            let made = backend
                .existing_or_new()
                .await?
                .admin()
                .create_token(request)
                .await?
                .into_inner();
            let token = made.token.unwrap_or_default();
            if as_json {
                let mut line = described(&token);
                line["secret"] = made.secret.into();
                json::print(&line)?;
            } else {
                output::line(made.secret)?;
                output::note(format_args!(
                    "made the {} token {}; it cannot be shown again",
                    role.name(),
                    token.id
                ));
            }
        }
        Action::List => {
            let (mut admin, mut tokens) = (backend.existing().await?.admin(), Vec::new());
            pages::each(async |page_token| {
                let page = admin
                    .list_tokens(pb::ListTokensRequest {
                        page_size: 0,
                        page_token,
                    })
                    .await?
                    .into_inner();
                tokens.extend(page.tokens);
                Ok(page.next_page_token)
            })
            .await?;
            tokens.sort_by(|a, b| a.create_time.total_cmp(&b.create_time));
            show(&tokens, as_json)?;
        }
        Action::Revoke { id } => {
            let revoked = backend
                .existing()
                .await?
                .admin()
                .revoke_token(pb::RevokeTokenRequest { id })
                .await?;
            show(revoked.into_inner().token.as_slice(), as_json)?;
        }
    }
    Ok(Exit::Done)
}

fn role(token: &pb::Token) -> String {
    enum_word(token.role().as_str_name()).unwrap_or_default()
}

fn described(token: &pb::Token) -> Value {
    let pb::Token {
        id,
        name,
        create_time,
        revoke_time,
        ..
    } = token;
    json!({"id": id, "name": json::text(name), "role": role(token), "create_time": create_time, "revoke_time": revoke_time})
}

fn show(tokens: &[pb::Token], as_json: bool) -> std::io::Result<()> {
    if as_json {
        return tokens
            .iter()
            .try_for_each(|token| json::print(&described(token)));
    }
    let row = |token: &pb::Token| {
        let revoked = token.revoke_time.map_or("-".into(), output::date);
        let name = json::text(&token.name).unwrap_or("-").into();
        vec![
            token.id.clone(),
            role(token),
            name,
            output::date(token.create_time),
            revoked,
        ]
    };
    output::table(
        &["ID", "ROLE", "NAME", "MADE", "REVOKED"],
        tokens.iter().map(row),
    )
}
