//! Makes the requests of docs/http.md.

use serde_json::Value;

use crate::support::{ADMIN_TOKEN, Served, User};

pub const PAGE: &str = include_str!("../../../../docs/http.md");

fn blocks(language: &str) -> impl Iterator<Item = &str> {
    PAGE.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)).map(str::trim)
}

/// Whether `found` has all that `shown` has. A word in capitals stands for any text, and is noted for later requests.
fn fits(shown: &Value, found: &Value, stand_ins: &mut Vec<(String, String)>) -> bool {
    match (shown, found) {
        (Value::Object(shown), Value::Object(found)) => {
            shown.iter().all(|(key, shown)| found.get(key).is_some_and(|found| fits(shown, found, stand_ins)))
        }
        (Value::Array(shown), Value::Array(found)) => {
            shown.len() == found.len() && shown.iter().zip(found).all(|(shown, found)| fits(shown, found, stand_ins))
        }
        (Value::String(word), Value::String(text)) if word.contains('_') && *word == word.to_uppercase() => {
            stand_ins.push((word.clone(), text.clone()));
            true
        }
        _ => shown == found,
    }
}

#[tokio::test]
async fn each_request_gets_the_response_that_is_shown() {
    let served = Served::new().await.restart_with(blocks("yaml").next().unwrap()).await;
    let mut stand_ins = vec![("ADMIN_TOKEN".to_owned(), ADMIN_TOKEN.to_owned())];
    for block in blocks("http") {
        let block = stand_ins.iter().fold(block.to_owned(), |block, (word, text)| block.replace(word, text));
        let (request, response) = block.split_once("\n\nHTTP/1.1 ").unwrap();
        let (head, body) = request.split_once("\n\n").unwrap_or((request, ""));
        let (line, headers) = head.split_once('\n').unwrap();
        let headers = headers.lines().map(|header| header.split_once(": ").unwrap());
        let user = headers.fold(User::of(&served.router), |user, (name, value)| user.with(name, value));
        let (status, shown) = response.split_once("\n\n").unwrap();
        let found = user.send(line, body.to_owned()).await.is(status[..3].parse().unwrap());
        assert!(fits(&serde_json::from_str(shown).unwrap(), &found, &mut stand_ins), "{line}: {found:#}");
    }
    assert_eq!(stand_ins.len(), 4);
}
