//! Walks a list that the API gives in pages.

/// Calls `page` with each page's token. It gives the next one, which is empty at the end.
pub async fn each(
    mut page: impl AsyncFnMut(String) -> anyhow::Result<String>,
) -> anyhow::Result<()> {
    let mut token = page(String::new()).await?;
    while !token.is_empty() {
        token = page(token).await?;
    }
    Ok(())
}
