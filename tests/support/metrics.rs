//! Reading a program's `/metrics`.

use http::Method;

use super::{Request, connections, eventually, require};

pub async fn try_text(admin_url: &str) -> Result<String, String> {
    Ok(Request::bare(Method::GET)
        .send_on(&connections(), &format!("{admin_url}/metrics"))
        .await?
        .text()
        .await)
}

pub async fn text(admin_url: &str) -> String {
    try_text(admin_url).await.unwrap()
}

/// The sum of the series that match a name, followed by any number of `label=value` with spaces between.
pub fn sum(text: &str, selector: &str) -> Option<f64> {
    let (name, labels) = selector.split_once(' ').unwrap_or((selector, ""));
    let value = |line: &str| {
        let (series, value) = line.rsplit_once(' ')?;
        let parts: Vec<_> = series.split(['{', ',', '}']).map(|part| part.replace('"', "")).collect();
        (parts[0] == name && labels.split_whitespace().all(|label| parts.contains(&label.into())))
            .then(|| value.parse::<f64>().unwrap())
    };
    text.lines().filter_map(value).reduce(|sum, value| sum + value)
}

pub async fn value(admin_url: &str, selector: &str) -> f64 {
    let text = text(admin_url).await;
    sum(&text, selector).unwrap_or_else(|| panic!("no {selector} in {text}"))
}

/// A request is counted just after its response has left.
pub async fn until(admin_url: &str, selector: &str, expected: f64) {
    eventually(async || {
        let found = sum(&try_text(admin_url).await?, selector);
        require(found == Some(expected), (selector, found))
    })
    .await;
}
