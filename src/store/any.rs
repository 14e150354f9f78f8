//! Rows and tables of any type, so that watches and dumps need not know the kinds.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use super::{Kind, Query, Row, Table};
use crate::model::{Key, Pod};

/// A decoded object, on its way into a snapshot.
#[derive(Debug)]
pub struct Object {
    pub(super) kind: Kind,
    pub(super) row: Box<dyn AnyRow>,
}

impl Object {
    #[cfg(test)]
    pub fn new(kind: Kind, row: impl Row) -> Self {
        Self { kind, row: Box::new(row) }
    }

    pub fn key(&self) -> &Key {
        self.row.row_key()
    }

    pub fn as_pod(&self) -> Option<&Pod> {
        (&*self.row as &dyn Any).downcast_ref()
    }
}

pub trait AnyRow: Any + Debug + Send + Sync {
    fn row_key(&self) -> &Key;
    fn empty_table(&self) -> Arc<dyn AnyTable>;
}

impl<T: Row> AnyRow for T {
    fn row_key(&self) -> &Key {
        self.key()
    }

    fn empty_table(&self) -> Arc<dyn AnyTable> {
        Arc::new(Table::<T>::default())
    }
}

/// A table, alone or with sums and indexes that must change with it.
pub trait Rows: Any + Clone + Debug + Send + Sync {
    type Row: Row;

    fn table(&self) -> &Table<Self::Row>;
    fn put(&mut self, row: Self::Row);
    fn delete(&mut self, key: &Key);
}

impl<T: Row> Rows for Table<T> {
    type Row = T;

    fn table(&self) -> &Self {
        self
    }

    fn put(&mut self, row: T) {
        self.insert(row);
    }

    fn delete(&mut self, key: &Key) {
        self.remove(key);
    }
}

pub trait AnyTable: Any + Debug + Send + Sync {
    fn insert_any(&mut self, row: Box<dyn AnyRow>);
    fn remove_any(&mut self, key: &Key);
    fn keys(&self, query: &Query, keep: &dyn Fn(&Key) -> bool) -> Vec<Key>;
    fn copy(&self) -> Arc<dyn AnyTable>;
}

impl<R: Rows> AnyTable for R {
    fn insert_any(&mut self, row: Box<dyn AnyRow>) {
        // A kind's decoder and its table always have the same type.
        if let Ok(row) = (row as Box<dyn Any>).downcast() {
            self.put(*row);
        }
    }

    fn remove_any(&mut self, key: &Key) {
        self.delete(key);
    }

    fn keys(&self, query: &Query, keep: &dyn Fn(&Key) -> bool) -> Vec<Key> {
        let (table, namespace) = (self.table(), query.namespace.as_str());
        let kept = |row: &R::Row| keep(row.key()).then(|| row.key().clone());
        match &query.name {
            Some(name) => table.find(namespace, name).and_then(kept).into_iter().collect(),
            None if namespace.is_empty() => table.iter().filter_map(kept).collect(),
            None => table.select(namespace, &query.selector).into_iter().filter_map(kept).collect(),
        }
    }

    fn copy(&self) -> Arc<dyn AnyTable> {
        Arc::new(self.clone())
    }
}
