//! No message is lost, doubled or, for a `per-key` trigger, out of order.

use sprag_engine::Happening;

use super::Judge;
use crate::{
    project::{CROWD, Kind},
    world::Letter,
};

impl Judge<'_> {
    pub(super) fn check_messages(&mut self) {
        self.pool_is_accounted_for();
        self.readings_are_taken_in_order();
        if self.log.letters.iter().any(|letter| letter.channel == "siren") {
            let heard = self.evidence.heard.iter().filter(|name| *name == "siren").count();
            self.require("messages", heard == CROWD, format_args!("{heard} of {CROWD} heard the broadcast"));
            self.coverage.count("broadcast");
        }
    }

    /// Any number of listeners may hear a message, but only together. If none does, it is a dead letter.
    fn pool_is_accounted_for(&mut self) {
        let (evidence, mut unreported) = (self.evidence, Vec::new());
        for Letter { name, is_acknowledged, .. } in self.log.letters.iter().filter(|letter| letter.channel == "pool") {
            let heard = evidence.heard.iter().filter(|heard| *heard == name).count();
            let dead = evidence.dead_letters.iter().filter(|dead| dead.data.as_str() == Some(name)).count();
            let holds = dead == 0 || (heard, dead) == (0, 1);
            self.require("messages", holds, format_args!("{name} was heard {heard} times, and is {dead} dead letters"));
            match (heard, dead) {
                (0, 0) => unreported.extend(is_acknowledged.then_some(name)),
                (0, _) => self.coverage.count("dead letter"),
                (1, _) => self.coverage.count("message heard"),
                _ => self.coverage.count("message heard by several"),
            }
        }
        let has_all_histories =
            !self.is_lossy() && (!self.world.project.is_volatile || self.world.weather.resident > 1);
        let holds = !has_all_histories || unreported.len() <= self.listeners_cut_short();
        self.require("messages", holds, format_args!("{unreported:?} were acknowledged, and are nowhere"));
    }

    /// How many listeners were ended after their wait was, and so may have taken a message without reporting it.
    fn listeners_cut_short(&self) -> usize {
        let items = self.evidence.instances.values().flat_map(|record| &record.history);
        let items = items.filter(|item| self.step(item).is_some_and(|step| matches!(step.kind, Kind::Listen { .. })));
        // One that is withdrawn with a remark had received its message.
        let count = |event| items.clone().filter(|item| item.event == event && item.detail.is_none()).count();
        count(Happening::Waiting).saturating_sub(count(Happening::Completed) + count(Happening::Withdrawn))
    }

    fn readings_are_taken_in_order(&mut self) {
        let evidence = self.evidence;
        for key in [0, 1] {
            let letters = self.log.letters.iter().filter(|letter| letter.channel == "readings" && letter.key == key);
            let sent: Vec<_> = letters.map(|letter| &letter.name).collect();
            let heard: Vec<_> = evidence.heard.iter().filter(|name| sent.contains(name)).collect();
            self.require("messages", heard == sent, format_args!("{sent:?} were sent, and {heard:?} were taken"));

            let instances = evidence.instances.values().map(|record| &record.instance);
            let lives = instances.filter(|instance| {
                let input = instance.input.as_ref().and_then(|input| input.as_str());
                sent.iter().any(|name| Some(name.as_str()) == input)
            });
            let mut lives: Vec<_> = lives.map(|instance| (instance.started_at, instance.updated_at)).collect();
            lives.sort();
            let holds = lives.windows(2).all(|pair| pair[0].1 <= pair[1].0);
            self.require("messages", holds, format_args!("the instances for the key {key} overlap: {lives:?}"));
            lives.iter().for_each(|_| self.coverage.count("per-key instance"));
        }
    }
}
