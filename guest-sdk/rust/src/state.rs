use std::{borrow::Cow, marker::PhantomData, vec};

use serde::{Serialize, de::DeserializeOwned};

use crate::{Result, host, json};

/// A scan's first page is small, since all that it reads can conflict with other transactions. Later ones double.
const FIRST_PAGE: u32 = 16;
const LARGEST_PAGE: u32 = 256;

/// Business data: values of type `T` by key. Reads and writes belong to the step's transaction.
///
/// Using a bucket that the operator did not grant ends the call with the fault `denied`. A stored value that is not a
/// `T` is the error `invalid-data`.
pub struct Bucket<T> {
    name: Cow<'static, str>,
    values: PhantomData<fn() -> T>,
}

impl<T> Bucket<T> {
    /// The bucket of this name, usually for a `const`.
    pub const fn new(name: &'static str) -> Self {
        Self { name: Cow::Borrowed(name), values: PhantomData }
    }

    /// A bucket whose name is known only at run time.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: Cow::Owned(name.into()), values: PhantomData }
    }

    /// Removes a key, if it is there.
    pub fn delete(&self, key: &str) {
        host::delete(&self.name, key);
    }
}

impl<T: Serialize> Bucket<T> {
    /// Stores a value.
    pub fn set(&self, key: &str, value: &T) -> Result<()> {
        host::set(&self.name, key, &json::write(format_args!("the value for {key:?}"), value)?);
        Ok(())
    }
}

impl<T: DeserializeOwned> Bucket<T> {
    /// The value of a key, if it is there.
    pub fn get(&self, key: &str) -> Result<Option<T>> {
        host::get(&self.name, key).map(|text| read(&self.name, key, &text)).transpose()
    }

    /// The entries whose keys start with `prefix`, in the order of their UTF-8 bytes. They are fetched as needed.
    pub fn scan(&self, prefix: &str) -> Scan<T> {
        let bucket = Self { name: self.name.clone(), values: PhantomData };
        Scan { bucket, prefix: prefix.into(), after: None, page: Vec::new().into_iter(), next_page: Some(FIRST_PAGE) }
    }
}

/// Its name.
impl<T> AsRef<str> for Bucket<T> {
    fn as_ref(&self) -> &str {
        &self.name
    }
}

fn read<T: DeserializeOwned>(bucket: &str, key: &str, text: &str) -> Result<T> {
    json::read(format_args!("the value of {key:?} in the bucket {bucket:?}"), text)
}

/// An iterator over keys and values, from [`Bucket::scan`].
#[must_use = "a scan reads nothing until it is iterated"]
pub struct Scan<T> {
    bucket: Bucket<T>,
    prefix: String,
    after: Option<String>,
    page: vec::IntoIter<(String, String)>,
    /// The size of the next page, unless the last has been fetched.
    next_page: Option<u32>,
}

impl<T> Scan<T> {
    /// Starts after this key, to go on where an earlier scan ended. `None` starts at the beginning.
    pub fn after<'a>(self, key: impl Into<Option<&'a str>>) -> Self {
        let after = key.into().map(str::to_owned);
        Self { after, page: Vec::new().into_iter(), next_page: Some(FIRST_PAGE), ..self }
    }
}

impl<T: DeserializeOwned> Iterator for Scan<T> {
    type Item = Result<(String, T)>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.page.len() == 0 {
            let size = self.next_page?;
            let page = host::scan(&self.bucket.name, &self.prefix, self.after.as_deref(), size);
            self.next_page = (page.len() >= size as usize).then(|| LARGEST_PAGE.min(size * 2));
            self.after = page.last().map(|(key, _)| key.clone());
            self.page = page.into_iter();
        }
        let (key, text) = self.page.next()?;
        Some(read(&self.bucket.name, &key, &text).map(|value| (key, value)))
    }
}
