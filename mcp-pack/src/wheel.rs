//! A wheel for each platform, whose one script is the program.

use std::io::Write;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use flate2::Compression;
use flate2::write::DeflateEncoder;
use mcpfn_command::package::python_version;
use mcpfn_core::Result;
use rawzip::{CompressionMethod, ZipArchiveWriter};
use sha2::{Digest, Sha256};

use crate::details::Details;

const REGULAR_FILE: u32 = 0o100_000;

/// The name and the contents of each.
pub fn wheels(details: &Details) -> Result<Vec<(String, Vec<u8>)>> {
    let name = &details.name;
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    if !name.starts_with(is_plain)
        || !name.ends_with(is_plain)
        || !name.chars().all(|c| is_plain(c) || "-_.".contains(c))
    {
        bail!("PyPI takes no package named {name:?}; give `--name` one of letters, digits and `-`");
    }
    let version = python_version(details.package.version)?;
    let parts = Vec::from_iter(name.split(['-', '_', '.']).filter(|part| !part.is_empty()));
    let stem = format!("{}-{version}", parts.join("_").to_lowercase());
    let metadata = metadata(details, &version);
    let mut wheels = Vec::new();
    for program in &details.programs {
        let tags = program.platform.wheel_tags();
        let lines: String = tags.iter().map(|tag| format!("Tag: py3-none-{tag}\n")).collect();
        let about = format!(
            "Wheel-Version: 1.0\nGenerator: mcpfn {}\nRoot-Is-Purelib: false\n{lines}",
            env!("CARGO_PKG_VERSION")
        );
        let mut files = vec![
            (
                format!("{stem}.data/scripts/{name}{}", program.platform.suffix()),
                0o755,
                program.bytes,
            ),
            (format!("{stem}.dist-info/METADATA"), 0o644, metadata.as_bytes()),
            (format!("{stem}.dist-info/WHEEL"), 0o644, about.as_bytes()),
        ];
        let digest = |bytes| BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(bytes));
        let record: String = files
            .iter()
            .map(|(path, _, bytes)| format!("{path},sha256={},{}\n", digest(*bytes), bytes.len()))
            .collect();
        let record = format!("{record}{stem}.dist-info/RECORD,,\n");
        files.push((format!("{stem}.dist-info/RECORD"), 0o644, record.as_bytes()));
        wheels.push((format!("{stem}-py3-none-{}.whl", tags.join(".")), zip(&files)?));
    }
    Ok(wheels)
}

fn metadata(details: &Details, version: &str) -> String {
    let package = &details.package;
    let link =
        |label, url: &str| if url.is_empty() { String::new() } else { format!("{label}, {url}") };
    let authors = package.authors.replace(':', ", ");
    let fields = [
        ("Metadata-Version", "2.4"),
        ("Name", &details.name),
        ("Version", version),
        ("Summary", &details.description()),
        (
            if package.authors.split(':').all(|author| author.contains('<')) {
                "Author-email"
            } else {
                "Author"
            },
            &authors,
        ),
        ("License-Expression", &details.license()),
        ("Project-URL", &link("Homepage", package.homepage)),
        ("Project-URL", &link("Repository", package.repository)),
        ("Description-Content-Type", "text/markdown"),
    ];
    let given = fields.iter().filter(|(_, value)| !value.is_empty());
    let head: String = given
        .map(|(name, value)| format!("{name}: {}\n", value.replace(['\r', '\n'], " ")))
        .collect();
    format!("{head}\n{}", details.readme)
}

fn zip(files: &[(String, u32, &[u8])]) -> Result<Vec<u8>> {
    let mut archive = ZipArchiveWriter::new(Vec::new());
    for (path, permissions, contents) in files {
        let file = archive.new_file(&**path).compression_method(CompressionMethod::DEFLATE);
        let (mut entry, config) = file.unix_permissions(REGULAR_FILE | permissions).start()?;
        let mut writer = config.wrap(DeflateEncoder::new(&mut entry, Compression::default()));
        writer.write_all(contents)?;
        let (encoder, written) = writer.finish()?;
        encoder.finish()?;
        entry.finish(written)?;
    }
    Ok(archive.finish()?)
}
