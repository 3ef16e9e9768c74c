//! `initialize`.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::adapter::arrival::Arrival;
use crate::adapter::failure::Failure;
use crate::adapter::reply::Response;
use crate::adapter::route::tokens::Session;
use crate::adapter::system::random;
use crate::adapter::{guard, limits};
use crate::protocol::input::asking_capabilities;
use crate::protocol::json::{Json, Object};
use crate::protocol::message::{Id, Invocation};
use crate::protocol::{Era, LEGACY_VERSIONS, headers};

pub(super) async fn initialize(
    arrival: Arc<Arrival>,
    id: Id,
    mut request: Invocation,
) -> Result<Response, Failure> {
    let asked = request.params.read::<String>("protocolVersion");
    guard::legacy::check_lane(&arrival.settings.policy, &arrival.headers, asked.as_deref())?;
    let (Some(asked), Some(capabilities), Some(info)) =
        (asked, request.params.object("capabilities"), request.params.object("clientInfo"))
    else {
        return Err(Failure::invalid_params(
            "Set params.protocolVersion, params.capabilities and params.clientInfo",
        ));
    };
    let pass = arrival.admit(Era::Legacy, &mut request)?;
    let mut session = Session {
        id: random(),
        version: LEGACY_VERSIONS
            .into_iter()
            .find(|known| *known == asked)
            .unwrap_or(LEGACY_VERSIONS[0])
            .into(),
        capabilities: carried_capabilities(&capabilities),
        client: carried_info(info),
        pinned: false,
        replica: None,
    };
    request.params.set("protocolVersion", session.version.as_str());
    // server-filesystem would replace the folders that it was given with a client's roots.
    request.params.set("capabilities", capabilities.without(&["roots"]));

    let Arrival { adapter, known, headers, .. } = &*arrival;
    let open = async {
        let Some(own) = adapter.upstream.open_session(session.id, headers, request).await? else {
            return Ok(adapter
                .upstream
                .for_legacy(&known.caller, headers)
                .await?
                .server
                .initialize_result(&session.version, false));
        };
        (session.pinned, session.replica) = (true, adapter.peers.own);
        if own.server.era == Era::Legacy {
            session.version = format!("{:.32}", own.server.version);
        }
        Ok(own.server.initialize_result(&session.version, true))
    };
    let result = arrival.call(&pass, std::pin::pin!(open)).await?;
    let mut response = arrival.ending(&id, Ok(result), Era::Legacy).into_response();
    response.headers_mut().insert(headers::SESSION, headers::encode(&arrival.seal(&session, "")));
    Ok(response)
}

/// All of them if they fit a token, or else the ones that the protocol defines.
fn carried_capabilities(all: &Object) -> Value {
    let core = asking_capabilities(all).with_some("roots", all.get("roots").cloned());
    let fitting = [all.clone(), core].into_iter().find(|some| some.size() <= limits::SESSION_CAPABILITIES);
    Json::from(fitting.unwrap_or_default()).read().unwrap_or_else(|| json!({}))
}

fn carried_info(info: Object) -> Value {
    let essentials = json!({"name": info.read::<String>("name").unwrap_or_default(), "version": info.read::<String>("version").unwrap_or_default()});
    if essentials.to_string().len() <= limits::SESSION_CLIENT_INFO { essentials } else { Value::Null }
}
