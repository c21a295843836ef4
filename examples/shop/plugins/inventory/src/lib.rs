//! How many of each product the shop has.
//!
//! There is no locking here, and no undoing: Sprag runs each call in a transaction.

use sprag_guest::{Bucket, Fault, Result, activity, data, json};

sprag_guest::export!(restock, level, reserve, release, list; state = [STOCK]);

/// The items in stock, by SKU.
const STOCK: Bucket<u32> = Bucket::new("stock");

#[data]
#[serde(deny_unknown_fields)]
struct Product {
    sku: String,
}

/// A number of items of one product.
#[data]
#[derive(Debug, PartialEq)]
#[serde(deny_unknown_fields)]
struct Items {
    sku: String,
    count: u32,
}

/// Adds delivered items to the stock, and returns the new level.
#[activity]
fn restock(Items { sku, count }: Items) -> Result<Items> {
    let Some(count) = in_stock(&sku)?.checked_add(count) else {
        return Err(Fault::invalid_data(format!("the stock cannot hold {count} more of {sku}")));
    };
    STOCK.set(&sku, &count)?;
    Ok(Items { sku, count })
}

/// Returns how many items are in stock: 0 of an unknown product.
#[activity]
fn level(Product { sku }: Product) -> Result<Items> {
    Ok(Items { count: in_stock(&sku)?, sku })
}

/// Takes items out of the stock for an order, and returns the new level.
#[activity(faults = ["out-of-stock"])]
fn reserve(Items { sku, count: wanted }: Items) -> Result<Items> {
    let available = in_stock(&sku)?;
    let Some(count) = available.checked_sub(wanted) else {
        let fault = Fault::new("out-of-stock", format!("{wanted} of {sku} wanted, but {available} in stock"));
        return Err(fault.with_data(json!({ "sku": sku, "wanted": wanted, "available": available })));
    };
    STOCK.set(&sku, &count)?;
    Ok(Items { sku, count })
}

/// Puts reserved items back, and returns the new level.
#[activity]
fn release(items: Items) -> Result<Items> {
    restock(items)
}

#[data]
#[derive(Default)]
#[serde(default, deny_unknown_fields)]
struct Query {
    /// Lists only the SKUs that start with this.
    prefix: String,
    /// The `next` of the page before.
    after: Option<String>,
    /// The most products on the page: 100 by default.
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<usize>,
}

#[data]
struct Page {
    items: Vec<Items>,
    /// Where the next page starts, unless this is the last.
    next: Option<String>,
}

/// Lists the stock in the order of SKUs, a page at a time.
#[activity]
fn list(query: Option<Query>) -> Result<Page> {
    let Query { prefix, after, limit } = query.unwrap_or_default();
    let mut stock = STOCK.scan(&prefix).after(after.as_deref());
    let page = stock.by_ref().take(limit.unwrap_or(100).clamp(1, 1000));
    let items = page.map(|entry| entry.map(|(sku, count)| Items { sku, count })).collect::<Result<Vec<_>>>()?;
    let next = stock.next().and(items.last()).map(|last| last.sku.clone());
    Ok(Page { items, next })
}

fn in_stock(sku: &str) -> Result<u32> {
    Ok(STOCK.get(sku)?.unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use sprag_guest::testing::call;

    use super::*;

    fn pens(count: u32) -> Items {
        Items { sku: "pen".into(), count }
    }

    #[test]
    fn reserves_and_releases() -> Result<()> {
        assert_eq!(restock(pens(5))?, pens(5));
        assert_eq!(reserve(pens(5))?, pens(0));
        assert_eq!(release(pens(2))?, pens(2));
        assert_eq!(level(Product { sku: "pen".into() })?, pens(2));
        Ok(())
    }

    #[test]
    fn refuses_more_than_there_is() -> Result<()> {
        restock(pens(1))?;
        let fault = reserve(pens(2)).unwrap_err();
        assert_eq!(fault.name, "out-of-stock");
        assert_eq!(fault.data, json!({ "sku": "pen", "wanted": 2, "available": 1 }));
        assert_eq!(STOCK.get("pen")?, Some(1));
        Ok(())
    }

    #[test]
    fn refuses_a_negative_count() {
        let fault = call::<Plugin>("reserve", json!({ "sku": "pen", "count": -1 })).unwrap_err();
        assert_eq!(fault.name, "invalid-data");
    }

    #[test]
    fn lists_in_pages() -> Result<()> {
        for sku in ["pen-red", "ink", "pen-blue", "pen-green"] {
            STOCK.set(sku, &1)?;
        }
        let first = call::<Plugin>("list", json!({ "prefix": "pen", "limit": 2 }))?;
        let items = json!([{ "sku": "pen-blue", "count": 1 }, { "sku": "pen-green", "count": 1 }]);
        assert_eq!(first, json!({ "items": items, "next": "pen-green" }));
        let last = call::<Plugin>("list", json!({ "prefix": "pen", "limit": 1, "after": first["next"] }))?;
        assert_eq!(last, json!({ "items": [{ "sku": "pen-red", "count": 1 }], "next": null }));
        Ok(())
    }
}
