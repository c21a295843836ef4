use sprag_guest::{Bucket, Result, activity, data};

sprag_guest::export!(bill; state = [ACCOUNTS]);

const ACCOUNTS: Bucket<u64> = Bucket::new("accounts");

#[data]
struct Bill {
    customer: String,
    cents: u64,
}

/// Adds to what a customer owes.
#[activity]
fn bill(Bill { customer, cents }: Bill) -> Result<()> {
    ACCOUNTS.set(&customer, &(ACCOUNTS.get(&customer)?.unwrap_or(0) + cents))
}
