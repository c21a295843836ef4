//! `publish`, `notify` and `reply`, which take effect at commit.

use sprag_definition::{NotifyStep, PublishStep, Template};
use sprag_types::{Fault, Json, Name, View, units};

use crate::{
    Address, Item, Message, Next, Notice,
    scope::{parsed, short_text, wrong_type},
    walk::{Flow, Walk},
};

/// A message's key or id as the text that it is compared by, so that `7`, `7.0` and `"7"` match. `what` names it.
pub fn address_text(what: &str, value: &Json) -> Result<Option<Name>, Fault> {
    match value.view() {
        View::Null => Ok(None),
        View::String(text) => short_text(what, text).map(Some),
        View::Number(number) if let Some(whole) = number.as_i64() => Ok(Some(whole.to_string().into())),
        View::Number(_) | View::Bool(_) => short_text(what, &value.text()).map(Some),
        View::Array(_) | View::Object(_) => Err(wrong_type(what, "a string or a number", value)),
    }
}

impl Walk<'_> {
    pub(super) fn publish(&mut self, publish: &PublishStep) -> Flow {
        let key = address_text("key", &self.eval(&publish.key)?)?;
        let ttl = self.eval(&publish.ttl)?;
        let message = Message {
            address: Address { channel: publish.channel.clone(), key },
            id: address_text("id", &self.eval(&publish.id)?)?,
            data: self.eval(&publish.data)?,
            ttl: if ttl.is_null() {
                Message::DEFAULT_TTL
            } else {
                parsed("ttl", "a duration", &ttl, units::parse_duration)?
            },
        };
        self.finish_sending(Item::Publish(message), Json::NULL)
    }

    pub(super) fn notify(&mut self, notify: &NotifyStep) -> Flow {
        let notice = Notice {
            step: self.step().name.clone(),
            to: self.people("to", &notify.to)?,
            title: self.text(&notify.title)?,
            data: self.eval(&notify.data)?,
        };
        self.finish_sending(Item::Notify(notice), Json::NULL)
    }

    pub(super) fn reply(&mut self, value: &Template) -> Flow {
        let value = self.eval(value)?;
        self.finish_sending(Item::Reply(value), Json::NULL)?;
        Ok(self.commit())
    }

    /// Yields, so that the engine weighs the outbox before anything more goes in.
    pub(super) fn finish_sending(&mut self, item: Item, result: Json) -> Flow {
        self.send(item);
        self.finish(result)?;
        Ok(Some(Next::Yield))
    }
}
