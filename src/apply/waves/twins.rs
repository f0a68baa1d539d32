//! Deletes the second copy of a group whose first creation landed after it had been given up on.

use super::WaveRunner;
use super::ids::new_group;
use crate::apply::Stop;
use crate::model::{Diagnostic, Ids, Write};

impl WaveRunner<'_, '_> {
    /// Group names need not be unique, so the API cannot refuse the late request. The copy is told
    /// by an id that this run never learnt, and goes only while nobody is in it.
    pub(super) async fn delete_twins(&mut self) -> Result<(), Stop> {
        for group in std::mem::take(&mut self.created_again) {
            self.site.stale.groups = true;
            self.refresh(true, true).await?;
            let (reading, contents) = (&self.site.reading, &self.site.contents);
            let mut held = reading
                .rights()
                .flat_map(|r| r.lists.groups.iter().flatten());
            let twin = new_group(&reading.groups, &group, &contents.ids);
            let Some(twin) = twin.filter(|twin| !held.any(|id| id == twin)) else {
                continue;
            };
            let what = format!("a second copy of group {} (id {twin})", group.label);
            let ids = Ids {
                groups: [(group.label.clone(), twin)].into(),
                ..Ids::default()
            };
            let delete = Write::DeleteGroup(group.label);
            let (writer, live) = (self.run.writer, &self.site.live);
            let result = writer.write(live, &contents.catalogue, &ids, &delete).await;
            self.site.stale.groups = true;
            result.map_err(|error| self.run.log.cannot(format_args!("delete {what}"), &error))?;
            let message = format!("a request that came through late made {what}, now deleted");
            self.run.log.warn(Diagnostic::new("twin-deleted", message));
        }
        Ok(())
    }
}
