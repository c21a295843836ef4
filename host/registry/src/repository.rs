//! One repository, as the OCI distribution specification has it.

use std::time::{Duration, Instant};

use bytes::Bytes;
use reqwest::{
    Method, Response, StatusCode,
    header::{ACCEPT, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue, LINK, LOCATION},
};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest as _, Sha256};
use tokio::sync::{Mutex, OnceCell};
use url::Url;

use crate::{
    Caused, Digest, Reference,
    artifact::{self, Descriptor, INDEX, Image, MANIFEST},
    login::Login,
    transport::Transport,
};

/// The most that is read of a manifest, a page of a list, or anything else but a component.
pub(crate) const SMALL: u64 = 4 << 20;
/// The most that is read of all the pages of a list.
const LIST: usize = 32 << 20;
const PAGES: usize = 2000;

/// It names kinds that no plugin has too, or a registry would call those missing.
const ACCEPTED: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";

pub(crate) struct Repository {
    transport: Transport,
    host: String,
    /// It ends in `/v2/NAME/`.
    base: Url,
    scope: String,
    login: OnceCell<Login>,
    authorization: Mutex<Option<HeaderValue>>,
}

/// A media type and content.
type Body<'a> = Option<(&'a str, Bytes)>;

#[derive(Deserialize)]
struct Tags {
    tags: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Index {
    manifests: Option<Vec<Value>>,
}

/// Where a registry's API is, if it has no TLS.
pub(crate) fn plain_root(reference: &Reference) -> Caused<Url> {
    Url::parse(&format!("http://{}/v2/", reference.host)).map_err(|error| error.to_string())
}

fn next_page(response: &Response) -> Option<Url> {
    let links = response.headers().get_all(LINK).iter().filter_map(|it| it.to_str().ok());
    let mut links = links.flat_map(|links| links.split('<')).filter_map(|link| link.split_once('>'));
    let (link, _) = links.find(|(_, parameters)| parameters.replace('"', "").contains("rel=next"))?;
    response.url().join(link).ok()
}

impl Repository {
    /// `actions` is `pull`, or `pull,push`.
    pub async fn open(reference: &Reference, actions: &str, transport: Transport) -> Caused<Self> {
        let (Reference { host, repository, .. }, plain) = (reference, plain_root(reference)?);
        let began = Instant::now();
        // A server with TLS answers plain HTTP with 400, or hangs up. If all else fails too, this was the cause.
        let tried = match transport.rules.allow(&plain) {
            Ok(()) => Some(transport.send(transport.client.get(plain)).await.map(|response| response.status())),
            Err(_) => None,
        };
        let scheme = if matches!(tried, Some(Ok(status)) if status != 400) { "http" } else { "https" };
        let server = if host == "docker.io" { "registry-1.docker.io" } else { host };
        let base = Url::parse(&format!("{scheme}://{server}/v2/{repository}/")).map_err(|error| error.to_string())?;
        if let Some(Err(why)) = tried {
            // The two attempts share one time-out.
            let left = transport.timeout.saturating_sub(began.elapsed()).min(Duration::from_secs(2));
            let probe = transport.send(transport.client.get(base.clone()));
            if left.is_zero() || !matches!(tokio::time::timeout(left, probe).await, Ok(Ok(_))) {
                return Err(why);
            }
        }
        let scope = format!("repository:{repository}:{actions}");
        Ok(Self { transport, host: host.clone(), base, scope, login: OnceCell::new(), authorization: Mutex::default() })
    }

    /// The manifest at a tag or digest, if there is one.
    pub async fn manifest(&self, target: &str) -> Caused<Option<Bytes>> {
        let Some(response) = self.get(self.url(&format!("manifests/{target}"))?).await? else { return Ok(None) };
        let stated = response.headers().get("docker-content-digest").and_then(|it| it.to_str().ok()?.parse().ok());
        let manifest = self.transport.read(response, SMALL).await?;
        let expected: Option<Digest> = target.parse().ok().or(stated);
        expected.map_or(Ok(()), |expected| expected.expect(Digest::of(&manifest)))?;
        Ok(Some(manifest))
    }

    /// What a tag stands for, if the registry will say.
    pub async fn tagged(&self, tag: &str) -> Caused<Option<Digest>> {
        let response = self.send(Method::GET, self.url(&format!("manifests/{tag}"))?, None).await?;
        if !response.status().is_success() {
            return Ok(None);
        }
        Ok(Some(Digest::of(&self.transport.read(response, SMALL).await?)))
    }

    /// Hands over a blob piece by piece. Nothing may be done with those unless this succeeds.
    ///
    /// It always asks the registry, and never the `urls` that a descriptor may have.
    pub async fn stream(&self, blob: &Descriptor, mut take: impl FnMut(Bytes) -> Caused<()>) -> Caused<()> {
        let response = self.get(self.url(&format!("blobs/{}", blob.digest))?).await?;
        let response = response.ok_or_else(|| format!("the registry has lost its part {}", blob.digest))?;
        let mut hash = Sha256::new();
        let hashing = |piece: Bytes| {
            hash.update(&piece);
            take(piece)
        };
        self.transport
            .stream(response, blob.size, hashing)
            .await
            .map_err(|why| format!("{why}, for {}", blob.digest))?;
        blob.digest.expect(Digest(hash.finalize().into()))
    }

    pub async fn small_blob(&self, blob: &Descriptor) -> Caused<Vec<u8>> {
        let mut content = Vec::new();
        let keep = |piece: Bytes| {
            content.extend_from_slice(&piece);
            Ok(())
        };
        self.stream(&Descriptor { size: blob.size.min(SMALL), ..blob.clone() }, keep).await?;
        Ok(content)
    }

    pub async fn tags(&self) -> Caused<Vec<String>> {
        let first = self.get(self.url("tags/list?n=1000")?).await?.ok_or("there is no such repository")?;
        let mut tags = Vec::new();
        for page in self.pages(first).await? {
            tags.extend(artifact::parse::<Tags>("the registry's list", &page)?.tags.unwrap_or_default());
        }
        Ok(tags)
    }

    /// The descriptors of the manifests whose subject this is.
    pub async fn referrers(&self, subject: Digest) -> Caused<Vec<Value>> {
        let first = self.send(Method::GET, self.url(&format!("referrers/{subject}"))?, None).await?;
        // A registry without this API should say 404. Some say one of these, and some answer with a web page.
        if !matches!(first.status().as_u16(), 400 | 404..=406) {
            let pages = self.pages(self.success(first).await?).await?;
            let lists = pages.iter().map(|page| serde_json::from_slice::<Index>(page).ok()?.manifests);
            if let Some(lists) = lists.collect::<Option<Vec<_>>>() {
                return Ok(lists.concat());
            }
        }
        self.tagged_referrers(subject).await
    }

    /// A registry without the referrers API has them in an index, under a tag that clients keep up.
    async fn tagged_referrers(&self, subject: Digest) -> Caused<Vec<Value>> {
        let index = self.manifest(&format!("sha256-{}", subject.hex())).await?;
        let index = index.map(|index| artifact::parse::<Index>("its list of signatures", &index)).transpose()?;
        Ok(index.and_then(|index| index.manifests).unwrap_or_default())
    }

    pub async fn put_blob(&self, media_type: &str, content: Bytes) -> Caused<Descriptor> {
        let blob = Descriptor::of(media_type, &content);
        if self.send(Method::HEAD, self.url(&format!("blobs/{}", blob.digest))?, None).await?.status().is_success() {
            return Ok(blob);
        }
        let begun = self.expect(Method::POST, self.url("blobs/uploads/")?, None).await?;
        let place = begun.headers().get(LOCATION).and_then(|it| begun.url().join(it.to_str().ok()?).ok());
        let mut place = place.ok_or("the registry named no place for an upload")?;
        place.query_pairs_mut().append_pair("digest", &blob.digest.to_string());
        self.expect(Method::PUT, place, Some(("application/octet-stream", content))).await?;
        Ok(blob)
    }

    pub async fn put_manifest(&self, target: &str, media_type: &str, manifest: Bytes) -> Caused<Response> {
        self.expect(Method::PUT, self.url(&format!("manifests/{target}"))?, Some((media_type, manifest))).await
    }

    pub async fn put_referrer(&self, subject: Digest, image: &Image) -> Caused<()> {
        let manifest = artifact::write(image)?;
        let Descriptor { digest, size, .. } = Descriptor::of(MANIFEST, &manifest);
        if self.put_manifest(&digest.to_string(), MANIFEST, manifest).await?.headers().contains_key("oci-subject") {
            return Ok(());
        }
        let mut all = self.tagged_referrers(subject).await?;
        all.retain(|other| other["digest"] != digest.to_string());
        all.push(serde_json::json!({
            "mediaType": MANIFEST,
            "digest": digest,
            "size": size,
            "artifactType": image.artifact_type,
            "annotations": image.annotations,
        }));
        let index = serde_json::json!({ "schemaVersion": 2, "mediaType": INDEX, "manifests": all });
        self.put_manifest(&format!("sha256-{}", subject.hex()), INDEX, index.to_string().into()).await.map(drop)
    }

    fn url(&self, path: &str) -> Caused<Url> {
        self.base.join(path).map_err(|error| error.to_string())
    }

    /// The first page of a list, and all that follow it.
    async fn pages(&self, mut response: Response) -> Caused<Vec<Bytes>> {
        let (mut pages, mut size) = (Vec::new(), 0);
        loop {
            let next = next_page(&response);
            let page = self.transport.read(response, SMALL).await?;
            size += page.len();
            pages.push(page);
            if size > LIST || pages.len() > PAGES {
                return Err("the registry's list is too long".into());
            }
            let Some(next) = next else { return Ok(pages) };
            response = self.expect(Method::GET, next, None).await?;
        }
    }

    async fn get(&self, url: Url) -> Caused<Option<Response>> {
        let response = self.send(Method::GET, url, None).await?;
        if response.status() == StatusCode::NOT_FOUND { Ok(None) } else { self.success(response).await.map(Some) }
    }

    async fn expect(&self, method: Method, url: Url, body: Body<'_>) -> Caused<Response> {
        self.success(self.send(method, url, body).await?).await
    }

    async fn success(&self, response: Response) -> Caused<Response> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = self.transport.read(response, 64 << 10).await.unwrap_or_default();
        let errors = serde_json::from_slice::<Value>(&body).unwrap_or_default();
        let said = errors["errors"][0]["message"].as_str().map(|message| format!(": {message:.200}"));
        let answer = format!("the registry answered {status}{}", said.unwrap_or_default());
        match self.login.get().filter(|_| status == 401 || status == 403) {
            Some(login) => Err(format!("{} ({answer})", login.refusal())),
            None => Err(answer),
        }
    }

    /// Logs in if it is challenged, as it also is once a token has expired.
    async fn send(&self, method: Method, url: Url, body: Body<'_>) -> Caused<Response> {
        let is_own = |url: &Url| url.origin() == self.base.origin();
        let request = |authorization: Option<HeaderValue>| {
            let mut request = self.transport.client.request(method.clone(), url.clone()).header(ACCEPT, ACCEPTED);
            if let Some(authorization) = authorization.filter(|_| is_own(&url)) {
                request = request.header(AUTHORIZATION, authorization);
            }
            match &body {
                Some((media_type, content)) => request.header(CONTENT_TYPE, *media_type).body(content.clone()),
                None if method == Method::POST => request.header(CONTENT_LENGTH, 0),
                None => request,
            }
        };
        let authorization = self.authorization.lock().await.clone();
        let response = self.transport.send(request(authorization)).await?;
        // Whoever a redirect leads to must not get to name a token service, which would be sent the password.
        if response.status() != StatusCode::UNAUTHORIZED || !is_own(response.url()) {
            return Ok(response);
        }
        let login = self.login.get_or_init(|| Login::find(&self.host, &self.transport)).await;
        let authorization = login.answer(&response, &self.scope, &self.transport).await?;
        *self.authorization.lock().await = Some(authorization.clone());
        self.transport.send(request(Some(authorization))).await
    }
}
