//! Takes files out of zip and tar archives.

use std::io::{self, Read};

use tidegraph_core::suggestion;
use zip::ZipArchive;

use super::byte_source::{ByteSource, Content};
use super::workbook;
use crate::{Error, Result, quoted_list};

/// The files in `source` that `member` names, or else its only file. What is no archive is
/// returned as it is.
pub fn unpack(mut source: ByteSource, member: Option<&str>) -> Result<Vec<ByteSource>> {
    if source.content == Content::Zip {
        source = source.decompressed()?;
    }
    if !matches!(source.content, Content::Zip | Content::Tar) || workbook::is_workbook(&source) {
        return Ok(vec![source]);
    }
    let (mut names, mut chosen) = (Vec::new(), Vec::new());
    let visit = |name: &str, bytes: &mut dyn Read| {
        let name = name.trim_start_matches("./").trim_start_matches('/');
        let base = name.rsplit('/').next().unwrap_or(name);
        // macOS and Spark add hidden files of their own.
        if base.starts_with('.') || base == "_SUCCESS" || name.starts_with("__MACOSX/") {
            return Ok(());
        }
        let is_named = |member: &str| {
            let matches = |name| glob::Pattern::new(member).is_ok_and(|glob| glob.matches(name));
            [name, base]
                .into_iter()
                .any(|name| name == member || matches(name))
        };
        if member.map_or(names.is_empty(), is_named) {
            chosen.push(ByteSource::copied(&source.path.join(name), bytes)?);
        }
        names.push(name.to_owned());
        Ok(())
    };
    for_each_member(&source, visit).map_err(Error::at(&source.path))?;
    chosen.sort_by(|left, right| left.path.cmp(&right.path));
    match (member, &names[..]) {
        (_, []) => Err(Error::in_file(&source.path, "the archive is empty")),
        (None, [first, _, ..]) => Err(Error::in_file(
            &source.path,
            format!(
                "the archive holds {} files: {}; choose one, or several with a glob, as in member = '{}'",
                names.len(),
                quoted_list(&names),
                first.escape_debug()
            ),
        )),
        (Some(member), _) if chosen.is_empty() => Err(Error::option(
            "member",
            format!(
                "{} holds no file {member}{}",
                source.path.display(),
                suggestion(member, &names)
            ),
        )),
        _ => Ok(chosen),
    }
}

/// Visits the regular files of an archive. Their names are never used as paths.
fn for_each_member(
    source: &ByteSource,
    mut visit: impl FnMut(&str, &mut dyn Read) -> io::Result<()>,
) -> io::Result<()> {
    if source.content == Content::Zip {
        let mut archive = ZipArchive::new(source.file()?)?;
        for index in 0..archive.len() {
            let mut member = archive.by_index(index)?;
            if member.is_file() {
                let name = member.name().to_owned();
                visit(&name, &mut member)?;
            }
        }
        return Ok(());
    }
    let mut archive = tar::Archive::new(source.reader()?);
    for member in archive.entries()? {
        let mut member = member?;
        if member.header().entry_type().is_file() {
            let name = String::from_utf8_lossy(&member.path_bytes()).into_owned();
            visit(&name, &mut member)?;
        }
    }
    // A compressed stream has its checksum at its very end.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop)
}
