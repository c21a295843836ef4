//! Rows that pass the store's checksums, and yet are not what the engine wrote.

use sprag_engine::{Duty, Error, Paging};
use sprag_store::{Bytes, Commit, Row, Store, Write};

use crate::world::*;

async fn rewrite(world: &mut World, row: &Row, value: Option<Bytes>) {
    world.cut_power();
    let writes = vec![Write { key: row.key.clone(), value }];
    world.store.acquire().await.unwrap();
    world.store.apply(Commit { stamp: row.stamp, writes }).await.unwrap();
    world.boot(Duty::Nothing).await;
}

#[tokio::test(start_paused = true)]
async fn a_gap_in_history_is_reported() {
    let mut world =
        World::new("mode: stateful\nsteps: [{ for: n, in: '${range(500)}', steps: [{ call: t.do }] }]").await;
    world.run().await.done();
    let first = world.rows().await.into_iter().find(|row| row.key[0] == b'l').unwrap();
    rewrite(&mut world, &first, None).await;
    assert!(matches!(world.history("i", &Paging::default()).await, Err(Error::Damaged(_))));
}

#[tokio::test(start_paused = true)]
async fn a_count_that_would_overflow_and_a_cycle_of_branches_are_reported() {
    let waits = "{ steps: [{ receive: { channel: c } }] }";
    let mut world = World::new(&format!("steps: [{{ parallel: [{waits}, {waits}] }}]")).await;
    world.launch().await;
    let mut reasons = String::new();
    for row in world.rows().await.iter().filter(|row| b"hp".contains(&row.key[0])) {
        // In CBOR each of these bytes may be a small number. It becomes 2, or the largest that there is.
        for at in (0..row.value.len()).filter(|at| row.value[*at] < 24) {
            for number in [&[2][..], &[0x1b, 255, 255, 255, 255, 255, 255, 255, 255]] {
                rewrite(&mut world, row, Some([&row.value[..at], number, &row.value[at + 1..]].concat().into())).await;
                if let Err(Error::Damaged(reason)) = world.instance("i", time("0s")).await {
                    reasons += &reason;
                }
            }
        }
        rewrite(&mut world, row, Some(row.value.clone())).await;
    }
    assert!(reasons.contains("counts further") && reasons.contains("out of order"), "{reasons}");
}
