//! Following a list from page to page.

use super::json::{Json, Object};

/// A list that has not ended by then is taken to be endless.
pub const MOST_PAGES: usize = 1000;

/// The cursor of the page after the one that was asked for with `sent`. Some servers end every list
/// with an empty cursor and ignore it when it comes back, so a cursor that repeats ends the list.
pub fn next_cursor(page: &Object, sent: Option<&Json>) -> Option<Json> {
    page.get("nextCursor").filter(|cursor| !cursor.is_null() && Some(*cursor) != sent).cloned()
}
