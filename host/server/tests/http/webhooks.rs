//! Webhook triggers.

use hmac::{Hmac, Mac};
use serde_json::json;

use crate::support::{Served, User};

const SIGNED: &str = r#"
process: paid
triggers: [{ webhook: payments, verify: { hmac-sha256: X-Signature, secret: { file: hook.key } } }]
output: ${input}
"#;

const SELF_CHECKED: &str = r#"
process: pinged
triggers: [{ webhook: ping, verify: process }]
steps:
  - { if: "${input.headers.authorization != 'Basic right'}", raise: { name: denied, message: classified } }
  - { if: "${input.body == 'break'}", raise: { name: broken, message: classified } }
  - reply: pong
  - wait: 1h
"#;

fn signature(key: &str, body: &[u8]) -> String {
    hex::encode(
        Hmac::<sha2::Sha256>::new_from_slice(key.as_bytes()).unwrap().chain_update(body).finalize().into_bytes(),
    )
}

#[tokio::test]
async fn only_a_request_with_the_bodys_signature_starts_the_process() {
    let served = Served::new().await.restart_with(SIGNED).await;
    assert!(served.engine.warnings().iter().any(|warning| warning.message.contains("`payments` has no secret")));
    let call = async |signature: &str, body: &[u8]| {
        let caller = User::of(&served.router)
            .with("x-signature", signature)
            .with("Cookie", "a=1")
            .with("X-Kind", "a")
            .with("X-Kind", "b");
        caller.send("POST /hooks/payments?shop=a%20b", body.to_vec()).await
    };
    let body = br#"{ "amount": 1.10 }"#;
    std::fs::write(served.dir.path().join("hook.key"), "\n").unwrap();
    call(&signature("", body), body).await.refused(503, "secret is not set");

    std::fs::write(served.dir.path().join("hook.key"), "\u{feff}key\r\n").unwrap();
    let right = signature("key", body);
    for wrong in [signature("other", body), signature("key", b"{}"), right[..32].into(), String::new()] {
        call(&wrong, body).await.refused(401, "x-signature");
    }
    call(&signature("key", b"\xff"), b"\xff").await.refused(400, "not UTF-8");
    assert_eq!(served.admin().list("/v1/instances", "id").await.len(), 0);

    for spelling in [right.clone(), format!("sha256={}", right.to_uppercase())] {
        let headers = json!({"x-signature": spelling, "x-kind": "a, b"});
        let input = json!({"headers": headers, "query": {"shop": "a b"}, "body": r#"{ "amount": 1.10 }"#});
        assert_eq!(call(&spelling, body).await.ok(), input);
    }
    let in_base64 = "97yD9DBThCSxMpjmqm+xQ+9NWaFJRhdZl0edvC0aPNg=";
    call(in_base64, b"The quick brown fox jumps over the lazy dog").await.ok();
    assert_eq!(served.admin().list("/v1/instances", "status").await, ["completed"; 3]);
}

#[tokio::test]
async fn a_secret_in_a_header_is_checked_and_not_stored() {
    for header in ["Authorization", "X-Token"] {
        let process = SIGNED.replace("hmac-sha256: X-Signature", &format!("header: {header}"));
        let served = Served::new().await.restart_with(&process).await;
        assert!(served.engine.warnings().iter().any(|warning| warning.message.contains("`payments` has no secret")));
        let call = async |value| User::of(&served.router).with(header, value).ask("POST /hooks/payments").await;
        std::fs::write(served.dir.path().join("hook.key"), "right\n").unwrap();
        for wrong in ["", "Bearer ", "Bearer wrong", "righ", "Basic right"] {
            call(wrong).await.refused(401, "does not have the secret");
        }
        for right in ["right", "Bearer right", "bearer right"] {
            assert_eq!(call(right).await.ok()["headers"], json!({}));
        }
    }
}

#[tokio::test]
async fn a_process_that_checks_for_itself_shows_the_caller_only_its_answer() {
    let served = Served::new().await.restart_with(SELF_CHECKED).await;
    let caller = |credentials| User::of(&served.router).with("Authorization", credentials);
    assert_eq!(caller("Basic right").ask("POST /hooks/ping").await.ok(), "pong");
    for (credentials, body, status) in [("Basic wrong", "", 401), ("Basic right", "break", 500)] {
        assert!(
            !caller(credentials).send("POST /hooks/ping", body).await.is(status).to_string().contains("classified")
        );
    }
    caller("").send("POST /hooks/ping", "x".repeat(65 << 10)).await.refused(413, "limits.value-size");
}
