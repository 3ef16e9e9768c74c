//! `initialize`.

use serde_json::{Value, json};

use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::reply::Response;
use crate::adapter::core::tokens::Session;
use crate::adapter::frontend::guard;
use crate::adapter::frontend::request::ClientRequest;
use crate::protocol::input::{asking_capabilities, passive_capabilities};
use crate::protocol::json::{Json, Object};
use crate::protocol::message::{Id, Invocation};
use crate::protocol::{Era, LEGACY_VERSIONS, headers};

pub async fn initialize(request: &ClientRequest, id: Id, mut call: Invocation) -> Result<Response, Failure> {
    let asked = call.params.read::<String>("protocolVersion");
    guard::legacy::check_lane(request.policy(), &request.headers, asked.as_deref())?;
    let (Some(asked), Some(capabilities), Some(info)) =
        (asked, call.params.object("capabilities"), call.params.object("clientInfo"))
    else {
        return Err(Failure::invalid_params(
            "Set params.protocolVersion, params.capabilities and params.clientInfo",
        ));
    };
    let permit = request.admit(Era::Legacy, &mut call)?;
    let version = LEGACY_VERSIONS.into_iter().find(|known| *known == asked).unwrap_or(LEGACY_VERSIONS[0]);
    let mut session = Session::new(version, carried_capabilities(&capabilities), carried_info(info));
    call.params.set("protocolVersion", session.version.as_str());
    // server-filesystem would replace the folders that it was given with a client's roots.
    call.params.set("capabilities", capabilities.without(&["roots"]));

    let context = request.context();
    let open = async {
        loop {
            match request.endpoint.backend.open_session(&context, &mut session, call.clone()).await {
                Err(failure) if request.should_repeat(Some(&failure)).await => {}
                opened => return opened,
            }
        }
    };
    let result = request.call(&permit, std::pin::pin!(open)).await?;
    session.lists = request.endpoint.lists();
    let mut response = request.final_response(&id, Ok(result), Era::Legacy).into_response();
    response.headers_mut().insert(headers::SESSION, headers::encode(&context.seal(&session, "")));
    Ok(response)
}

/// As many as fit a token: all, or the protocol's own with the extensions, or the protocol's own alone.
fn carried_capabilities(all: &Object) -> Value {
    let core = asking_capabilities(all).with_some("roots", all.get("roots").cloned());
    let fitting = [all.clone(), core.clone().with_all(&passive_capabilities(all)), core]
        .into_iter()
        .find(|some| some.size() <= limits::SESSION_CAPABILITIES);
    Json::from(fitting.unwrap_or_default()).read().unwrap_or_else(|| json!({}))
}

fn carried_info(info: Object) -> Value {
    let essentials = json!({"name": info.read::<String>("name").unwrap_or_default(), "version": info.read::<String>("version").unwrap_or_default()});
    if essentials.to_string().len() <= limits::SESSION_CLIENT_INFO { essentials } else { Value::Null }
}
