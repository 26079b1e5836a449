//! Cuts a list into pages.
//!
//! A list is fetched with one item more than a page holds, to learn whether another page follows.

/// The first `size` items. If more were fetched, also the item after which the next page starts.
pub fn split_page<T>(fetched: &[T], size: usize) -> (&[T], Option<&T>) {
    if fetched.len() <= size {
        return (fetched, None);
    }
    let page = &fetched[..size];
    (page, page.last())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_page_that_leaves_items_out_is_continued() {
        assert_eq!(split_page(&[1, 2, 3], 2), (&[1, 2][..], Some(&2)));
        assert_eq!(split_page(&[1, 2], 2), (&[1, 2][..], None));
    }
}
