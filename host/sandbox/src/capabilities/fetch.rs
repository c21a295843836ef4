//! `sprag:activity/http`: a whole request at a time.

use sprag_types::{Failure, Fault};
use wasmtime::Result;

use super::bindings::{http, types};
use crate::{
    guest::Guest,
    outbound::{leaves_doubt, parse_url},
};

impl http::Host for Guest {
    async fn request(
        &mut self,
        method: String,
        url: String,
        headers: http::Headers,
        body: Vec<u8>,
    ) -> Result<Result<http::Response, types::Fault>> {
        let (policy, host) = (&*self.policy, self.host()?);
        let response = async {
            let request = (&*method, &parse_url(&url).map_err(Failure::Returned)?, &*headers, body.into());
            policy.allowance.outbound.fetch(request, policy.limits.value_size, host).await
        };
        let response = response.await;
        if response.as_ref().map_or_else(|why| matches!(why, Failure::CutOff(_)), |it| leaves_doubt(it.status())) {
            self.wasi().http.sender.doubts.raise();
        }
        Ok(match response.map_err(Failure::into_fault) {
            Ok(response) => {
                let text = |value: &[u8]| String::from_utf8_lossy(value).into_owned();
                let headers = response.headers().iter().map(|(name, value)| (name.to_string(), text(value.as_bytes())));
                let (status, headers) = (response.status().as_u16(), headers.collect());
                Ok(http::Response { status, headers, body: response.into_body().into() })
            }
            Err(Fault { name, message, retryable, .. }) => {
                Err(types::Fault { name: name.to_string(), message, data: None, retryable })
            }
        })
    }
}
