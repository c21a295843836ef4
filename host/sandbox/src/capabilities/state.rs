//! `sprag:activity/state`: the buckets that the component is granted.

use sprag_types::{Fault, Host};
use wasmtime::Result;

use super::{bindings::state, clip};
use crate::guest::Guest;

/// The entries that a scan asks the engine for at once. The guest's own limit may be in the billions.
const PAGE: u32 = 256;

impl Guest {
    /// The way to state, if `bucket` is granted.
    fn open(&self, bucket: &str) -> Result<&dyn Host, Fault> {
        if !self.policy.grants().state.iter().any(|granted| granted == bucket) {
            let (who, bucket) = (&self.policy.who, clip(bucket, 100));
            let advice = "to allow it, add the bucket to the component's `state`";
            return Err(Fault::denied(format!("{who} is not granted the bucket {bucket:?}; {advice}")));
        }
        self.host()
    }
}

impl state::Host for Guest {
    async fn get(&mut self, bucket: String, key: String) -> Result<Option<String>> {
        let host = self.open(&bucket)?;
        Ok(host.get(&bucket, &key).await?.map(|value| value.text().into_owned()))
    }

    async fn set(&mut self, bucket: String, key: String, value: String) -> Result<()> {
        let host = self.open(&bucket)?;
        let (who, shown) = (&self.policy.who, clip(&key, 100));
        let value = self.policy.limits.parse_value(format_args!("the value that {who} set for {shown:?}"), &value)?;
        Ok(host.set(&bucket, &key, value).await?)
    }

    async fn delete(&mut self, bucket: String, key: String) -> Result<()> {
        let host = self.open(&bucket)?;
        Ok(host.delete(&bucket, &key).await?)
    }

    async fn scan(
        &mut self,
        bucket: String,
        prefix: String,
        after: Option<String>,
        limit: u32,
    ) -> Result<Vec<(String, String)>> {
        self.open(&bucket)?;
        let mut entries: Vec<(String, String)> = Vec::new();
        let (mut left, mut bytes) = (limit, 0usize);
        while left > 0 {
            let asked = left.min(PAGE);
            let after = entries.last().map(|(key, _)| key.as_str()).or(after.as_deref());
            let host = self.host()?;
            let page = host.scan(&bucket, &prefix, after, asked).await?;
            left = if page.len() < asked as usize { 0 } else { left - asked };

            // The entries are bound for the guest's memory, so collect no more of them than would fit there.
            let sizes = page.iter().map(|(key, value)| size_of::<(String, String)>() + key.len() + value.size());
            bytes = sizes.fold(bytes, usize::saturating_add);
            let room = self.memory.make_room(bytes).await;
            room.map_err(|refusal| self.memory.fault(&format!("a scan by {}", self.policy.who), refusal))?;
            entries.extend(page.into_iter().map(|(key, value)| (key, value.text().into_owned())));
        }
        Ok(entries)
    }
}
