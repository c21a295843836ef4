//! The credit that each customer has with the shop. Money is a whole number of cents.

use sprag_guest::{Bucket, Fault, Result, activity, data, json};

sprag_guest::export!(deposit, balance, charge, refund, transfer; state = [ACCOUNTS]);

type Cents = u64;

/// The balance of each account.
const ACCOUNTS: Bucket<Cents> = Bucket::new("accounts");

/// A process computes exactly with integers up to this.
const LARGEST_BALANCE: Cents = i64::MAX as Cents;

#[data]
#[serde(deny_unknown_fields)]
struct Account {
    account: String,
}

#[data]
#[serde(deny_unknown_fields)]
struct Payment {
    account: String,
    /// In cents.
    amount: Cents,
}

#[data]
#[derive(Debug)]
struct Balance {
    account: String,
    /// In cents.
    balance: Cents,
}

/// Adds credit to an account, which it opens if need be.
#[activity]
fn deposit(Payment { account, amount }: Payment) -> Result<Balance> {
    let Some(balance) = credit(&account)?.checked_add(amount).filter(|sum| *sum <= LARGEST_BALANCE) else {
        return Err(Fault::invalid_data(format!("the account {account} cannot hold {amount} more cents")));
    };
    ACCOUNTS.set(&account, &balance)?;
    Ok(Balance { account, balance })
}

/// Returns the balance of an account: 0 of an unknown one.
#[activity]
fn balance(Account { account }: Account) -> Result<Balance> {
    Ok(Balance { balance: credit(&account)?, account })
}

/// Takes a payment from an account's credit.
#[activity(faults = ["insufficient-credit"])]
fn charge(Payment { account, amount }: Payment) -> Result<Balance> {
    let credit = credit(&account)?;
    let Some(balance) = credit.checked_sub(amount) else {
        let fault = Fault::new("insufficient-credit", format!("{amount} cents are due, but {account} has {credit}"));
        return Err(fault.with_data(json!({ "account": account, "amount": amount, "balance": credit })));
    };
    ACCOUNTS.set(&account, &balance)?;
    Ok(Balance { account, balance })
}

/// Gives a payment back.
#[activity]
fn refund(payment: Payment) -> Result<Balance> {
    deposit(payment)
}

#[data]
#[serde(deny_unknown_fields)]
struct Transfer {
    from: String,
    to: String,
    /// In cents.
    amount: Cents,
}

#[data]
struct Transferred {
    from: Balance,
    to: Balance,
}

/// Moves credit from one account to another.
///
/// If the deposit faults, Sprag discards the charge too.
#[activity(faults = ["insufficient-credit"])]
fn transfer(Transfer { from, to, amount }: Transfer) -> Result<Transferred> {
    if from == to {
        return Err(Fault::invalid_data(format!("a transfer needs two accounts, but both are {from}")));
    }
    let from = charge(Payment { account: from, amount })?;
    let to = deposit(Payment { account: to, amount })?;
    Ok(Transferred { from, to })
}

fn credit(account: &str) -> Result<Cents> {
    Ok(ACCOUNTS.get(account)?.unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use sprag_guest::testing::call;

    use super::*;

    fn ada(amount: Cents) -> Payment {
        Payment { account: "ada".into(), amount }
    }

    #[test]
    fn charges_and_refunds() -> Result<()> {
        assert_eq!(deposit(ada(1000))?.balance, 1000);
        assert_eq!(charge(ada(1000))?.balance, 0);
        assert_eq!(refund(ada(250))?.balance, 250);
        assert_eq!(balance(Account { account: "ada".into() })?.balance, 250);
        Ok(())
    }

    #[test]
    fn never_overdraws() -> Result<()> {
        deposit(ada(99))?;
        let fault = charge(ada(100)).unwrap_err();
        assert_eq!(fault.name, "insufficient-credit");
        assert_eq!(fault.data, json!({ "account": "ada", "amount": 100, "balance": 99 }));
        Ok(())
    }

    #[test]
    fn refuses_part_of_a_cent() {
        let fault = call::<Plugin>("deposit", json!({ "account": "ada", "amount": 19.99 })).unwrap_err();
        assert_eq!(fault.name, "invalid-data");
    }

    #[test]
    fn transfers_all_or_nothing() -> Result<()> {
        deposit(ada(100))?;
        call::<Plugin>("transfer", json!({ "from": "ada", "to": "bob", "amount": 30 }))?;
        assert_eq!((credit("ada")?, credit("bob")?), (70, 30));

        ACCOUNTS.set("bob", &LARGEST_BALANCE)?;
        assert!(call::<Plugin>("transfer", json!({ "from": "ada", "to": "bob", "amount": 1 })).is_err());
        assert_eq!(credit("ada")?, 70);
        Ok(())
    }
}
