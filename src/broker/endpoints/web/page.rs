//! What all pages share.

use std::collections::BTreeSet;

use http::StatusCode;
use maud::{DOCTYPE, Markup, html};

use crate::broker::core::refusal::{Cause, Refusal};
use crate::broker::endpoints::message::{Response, whole};

pub fn page(title: &str, content: Markup) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                link rel="stylesheet" href="/style.css";
            }
            body { main { p.service { "MCP sign-in" } (content) } }
        }
    };
    whole(StatusCode::OK, "text/html; charset=utf-8", page.into_string())
}

pub fn message(title: &str, text: Markup) -> Response {
    page(title, html! { h1 { (title) } p { (text) } })
}

pub fn welcome() -> Response {
    message(
        "Sign in from your program",
        html! {
            "Paste an MCP server's URL into your program, and it will bring you here. To see or remove what you have allowed, go to "
            a href="/account" { "your connections" } "."
        },
    )
}

pub fn refusal(Refusal { cause, message: text }: &Refusal) -> Response {
    let title = match cause {
        Cause::Denied => "You cannot go on",
        Cause::NotFound => "Page not found",
        Cause::Busy | Cause::Unavailable => "That did not work just now",
        _ => "This request cannot be used",
    };
    let mut response = message(title, html! { (text) "." });
    *response.status_mut() = cause.status();
    response
}

/// Names that are to be read exactly.
pub fn names<'n>(all: impl IntoIterator<Item = &'n String>) -> Markup {
    html! { @for (index, name) in BTreeSet::from_iter(all).into_iter().enumerate() { @if index > 0 { ", " } code { (name) } } }
}
