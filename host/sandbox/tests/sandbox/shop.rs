//! The example plugins, as components.

use serde_json::json;
use sprag_types::Json;

use crate::support::{Plugin, SANDBOX};

#[tokio::test]
async fn inventory_describes_itself_and_keeps_stock() {
    let mut inventory = Plugin::open(&SANDBOX, &sprag_test_guests::inventory()).await;
    let manifest = inventory.component.manifest();
    let reserve = &manifest.activities["reserve"];
    assert!(reserve.summary.as_ref().unwrap().starts_with("Takes items out of the stock"));
    assert_eq!(reserve.faults, ["out-of-stock"]);
    assert_eq!(reserve.input.as_ref().unwrap().get("required"), Some(&Json::array(["sku".into(), "count".into()])));

    inventory.grants.state = manifest.needs.state.clone();
    inventory.ok("restock", json!({"sku": "pen", "count": 5})).await;
    assert_eq!(inventory.ok("reserve", json!({"sku": "pen", "count": 3})).await, json!({"sku": "pen", "count": 2}));
    assert_eq!(inventory.fault("reserve", json!({"sku": "pen", "count": 3})).await.name, "out-of-stock");
    assert_eq!(inventory.ok("list", json!(null)).await, json!({"items": [{"sku": "pen", "count": 2}], "next": null}));
}

#[tokio::test]
async fn ledger_moves_money() {
    let mut ledger = Plugin::open(&SANDBOX, &sprag_test_guests::ledger()).await;
    ledger.grants.state = ledger.component.manifest().needs.state.clone();
    ledger.ok("deposit", json!({"account": "ada", "amount": 100})).await;
    ledger.ok("transfer", json!({"from": "ada", "to": "bob", "amount": 30})).await;
    assert_eq!(ledger.ok("balance", json!({"account": "bob"})).await, json!({"account": "bob", "balance": 30}));
    assert_eq!(ledger.fault("charge", json!({"account": "ada", "amount": 71})).await.name, "insufficient-credit");
}

#[test]
fn the_plugins_pass_their_own_unit_tests() {
    let plugins = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/shop/plugins");
    let ran = sprag_test_guests::cargo().args(["test", "--locked"]).current_dir(plugins).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()));
}
