//! Binary content: a camera whose frame a tool can caption.

use std::sync::Mutex;

use font8x8::legacy::BASIC_LEGACY;
use jpeg_encoder::{ColorType, Encoder};
use mcpfn::prelude::*;

const WIDTH: usize = 320;
const HEIGHT: usize = 240;

#[derive(Default)]
struct Camera {
    caption: Mutex<[String; 2]>,
}

#[mcp]
impl Camera {
    /// The current frame.
    #[resource("images://output", mime_type = "image/jpeg")]
    fn output(&self) -> Result<Image> {
        let caption = self.caption.lock().unwrap().clone();
        let pixels = (0..WIDTH * HEIGHT).flat_map(|at| pixel(&caption, at % WIDTH, at / WIDTH));
        let mut jpeg = Vec::new();
        Encoder::new(&mut jpeg, 90).encode(
            &pixels.collect::<Vec<_>>(),
            WIDTH as u16,
            HEIGHT as u16,
            ColorType::Rgb,
        )?;
        Ok(Image::new(jpeg, "image/jpeg"))
    }

    /// Write a caption of two lines on the frame.
    #[tool(name = "exampleTool", idempotent)]
    fn caption(
        &self,
        ctx: Ctx,
        /// The first line.
        #[arg(max_len = 40)]
        param1: String,
        /// The second line.
        #[arg(max_len = 40)]
        param2: String,
    ) -> String {
        let reply = format!("Captioned images://output with {param1:?} and {param2:?}.");
        *self.caption.lock().unwrap() = [param1, param2];
        ctx.notifier().resource_updated("images://output");
        reply
    }
}

/// A sun over the sea, with the caption in letters of 8 by 16 pixels.
fn pixel(caption: &[String; 2], x: usize, y: usize) -> [u8; 3] {
    let line = y.checked_sub(HEIGHT - 40).and_then(|y| caption.get(y / 16));
    let letter = line.and_then(|line| line.chars().nth(x / 8));
    let glyph = letter.map(|letter| {
        BASIC_LEGACY.get(letter as usize).unwrap_or(&BASIC_LEGACY[usize::from(b'?')])
    });
    if glyph.is_some_and(|rows| rows[(y - (HEIGHT - 40)) % 16 / 2] >> (x % 8) & 1 == 1) {
        [255, 255, 255]
    } else if y > 150 {
        [10, 50, (290 - y) as u8]
    } else if x.abs_diff(220).pow(2) + y.abs_diff(110).pow(2) < 900 {
        [255, 220, 90]
    } else {
        [90 + y as u8, 130, 220 - y as u8]
    }
}

/// Ask for an analysis of some code.
#[prompt(name = "analyze-code")]
fn analyze_code(
    /// The programming language.
    language: &str,
) -> String {
    format!("Analyze the following {language} code for bugs, and suggest improvements.")
}

fn main() -> ExitCode {
    server!().name("camera").state(Camera::default()).run()
}
