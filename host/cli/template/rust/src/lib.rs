use sprag_guest::{Bucket, Fault, Result, activity, data};

sprag_guest::export!(greet; state = [VISITS]);

const VISITS: Bucket<u64> = Bucket::new("visits");

#[data]
struct Person {
    name: String,
}

#[data]
struct Greeting {
    text: String,
    visits: u64,
}

/// Greets someone, and counts their visits.
#[activity(faults = ["no-name"])]
fn greet(Person { name }: Person) -> Result<Greeting> {
    if name.is_empty() {
        return Err(Fault::new("no-name", "there is nobody to greet"));
    }
    let visits = VISITS.get(&name)?.unwrap_or(0) + 1;
    VISITS.set(&name, &visits)?;
    Ok(Greeting { text: format!("Hello, {name}!"), visits })
}
