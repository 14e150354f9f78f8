//! A pod's UID.

use uuid::Uuid;

use super::Name;

/// The API server's UIDs are UUIDs, which as text would each need an allocation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Uid {
    Uuid(Uuid),
    Other(Name),
}

impl From<&str> for Uid {
    fn from(text: &str) -> Self {
        let canonical = text.len() == 36 && !text.contains(|c: char| c.is_ascii_uppercase());
        Uuid::try_parse(text)
            .ok()
            .filter(|_| canonical)
            .map_or_else(|| Self::Other(text.into()), Self::Uuid)
    }
}

impl Uid {
    pub fn is(&self, text: &str) -> bool {
        *self == Self::from(text)
    }

    pub fn to_name(&self) -> Name {
        match self {
            Self::Uuid(uuid) => {
                Name::new(uuid.hyphenated().encode_lower(&mut Uuid::encode_buffer()))
            }
            Self::Other(text) => text.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_uid_keeps_its_spelling() {
        let uuid = "a2aafc74-4416-49f5-86b7-08dfed71047c";
        for text in [uuid, &uuid.to_uppercase(), &uuid.replace('-', ""), "uid-1", ""] {
            assert_eq!(Uid::from(text).to_name(), text);
            assert_eq!(Uid::from(text).is(uuid), text == uuid);
        }
    }
}
