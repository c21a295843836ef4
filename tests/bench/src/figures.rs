//! Turning timings into figures, and printing them.

use std::{
    fs,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tokio::task::JoinSet;

const WARM_UP: Duration = Duration::from_secs(1);

/// Prints a line with the members of all these objects.
pub fn report(part: &str, objects: &[Value]) {
    let members = objects.iter().filter_map(Value::as_object).flatten();
    let members: String = members.map(|(key, value)| format!(", \"{key}\": {value}")).collect();
    println!("{{\"part\": \"{part}\"{members}}}");
}

pub fn round(value: f64) -> f64 {
    let scale = 10f64.powi((2 - value.log10().floor() as i32).clamp(0, 6));
    (value * scale).round() / scale
}

pub fn ms(span: Duration) -> f64 {
    round(span.as_secs_f64() * 1e3)
}

pub fn us(span: Duration) -> f64 {
    round(span.as_secs_f64() * 1e6)
}

pub fn quantile(times: &mut [Duration], share: f64) -> Duration {
    times.sort_unstable();
    times.get(((times.len() as f64 * share).ceil() as usize).saturating_sub(1)).copied().unwrap_or_default()
}

/// One client of a closed loop: it makes its next request as soon as it has checked the last one's result.
pub trait Client: Send + 'static {
    fn request(&mut self) -> impl Future<Output = Result<()>> + Send;
}

/// Runs the clients for `time` after a warm-up, and gives their rate and latency.
pub async fn closed_loop(clients: Vec<impl Client>, time: Duration) -> Result<Value> {
    let (from, count) = (Instant::now() + WARM_UP, clients.len());
    let running = clients.into_iter().map(|mut client| async move {
        let (mut times, mut began) = (Vec::new(), Instant::now());
        while began < from + time {
            client.request().await?;
            let ended = Instant::now();
            times.extend((from..from + time).contains(&ended).then(|| ended - began));
            began = ended;
        }
        anyhow::Ok(times)
    });
    let mut times = Vec::new();
    for each in running.collect::<JoinSet<_>>().join_all().await {
        times.append(&mut each?);
    }
    let per_s = round(times.len() as f64 / time.as_secs_f64());
    let (p50, p99) = (quantile(&mut times, 0.5), quantile(&mut times, 0.99));
    Ok(json!({"clients": count, "per_s": per_s, "p50_ms": ms(p50), "p99_ms": ms(p99)}))
}

/// The proportional set size of a process.
pub fn pss_mib(pid: u32) -> Result<u64> {
    let rollup = fs::read_to_string(format!("/proc/{pid}/smaps_rollup"))?;
    let kib = rollup.lines().find_map(|line| line.strip_prefix("Pss:")?.split_whitespace().next()).context("no Pss")?;
    Ok(kib.parse::<u64>()? >> 10)
}

/// The processor time that this thread has used.
pub fn thread_time() -> Result<Duration> {
    let statistics = fs::read_to_string("/proc/thread-self/schedstat")?;
    Ok(Duration::from_nanos(statistics.split(' ').next().unwrap_or_default().parse()?))
}
