//! MongoDB's own operator. A sharded cluster's routers have the same owner, image and label keys as
//! its replica sets, so only their StatefulSet's name tells them apart.

use crate::api::OperatorName;
use crate::groups::{About, Operator};
use crate::policy::Profile;

#[derive(Debug)]
pub struct MongoDb;

impl Operator for MongoDb {
    fn about(&self) -> About {
        About::serving(|profile| profile.operator == Some(OperatorName::MongoDb))
    }

    fn prepare(&self, profile: &mut Profile) -> Result<(), &'static str> {
        if (self.about().serves)(&profile.spec) {
            profile.member_test =
                Some(|pod| pod.owner.as_ref().is_some_and(|it| !it.name.ends_with("-mongos")));
        }
        Ok(())
    }
}
