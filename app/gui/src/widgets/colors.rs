//! Colours for what the app draws itself.

use gtk::gdk::RGBA;
use gtk::prelude::*;

pub const BLUE: RGBA = rgb(0x3584e4);
pub const GREEN: RGBA = rgb(0x2ec27e);
pub const YELLOW: RGBA = rgb(0xe5a50a);
pub const ORANGE: RGBA = rgb(0xff7800);
pub const RED: RGBA = rgb(0xe01b24);
pub const PURPLE: RGBA = rgb(0xa558c4);
pub const TEAL: RGBA = rgb(0x2190a4);
pub const BROWN: RGBA = rgb(0xb5835a);
pub const GREY: RGBA = rgb(0x8b8e96);

/// Close to the curve of sRGB.
const GAMMA: f32 = 2.2;

/// Tells series apart, on light and dark backgrounds alike. None could be taken for red.
pub fn series(index: usize) -> RGBA {
    const SERIES: [RGBA; 6] = [BLUE, GREEN, PURPLE, YELLOW, TEAL, BROWN];
    SERIES[index % SERIES.len()]
}

pub const fn rgb(hex: u32) -> RGBA {
    let [_, red, green, blue] = hex.to_be_bytes();
    RGBA::new(red as f32 / 255.0, green as f32 / 255.0, blue as f32 / 255.0, 1.0)
}

/// `from` at 0, `to` at 1.
pub fn mix(from: RGBA, to: RGBA, amount: f32) -> RGBA {
    let channel = |of: fn(&RGBA) -> f32| of(&from) + (of(&to) - of(&from)) * amount;
    RGBA::new(channel(RGBA::red), channel(RGBA::green), channel(RGBA::blue), channel(RGBA::alpha))
}

/// A colour by its lightness from 0 to 1, its chroma, and its hue in degrees. In this space,
/// [Oklab](https://bottosson.github.io/posts/oklab/), all hues of one lightness look equally bright.
pub fn oklch(lightness: f32, chroma: f32, hue: f32) -> RGBA {
    let (sine, cosine) = hue.to_radians().sin_cos();
    let cone = |a: f32, b: f32| (lightness + chroma * (a * cosine + b * sine)).powi(3);
    let long = cone(0.396_338, 0.215_804);
    let medium = cone(-0.105_561, -0.063_854);
    let short = cone(-0.089_484, -1.291_486);
    let channel = |of_long: f32, of_medium: f32, of_short: f32| {
        let linear = of_long * long + of_medium * medium + of_short * short;
        linear.clamp(0.0, 1.0).powf(1.0 / GAMMA)
    };
    RGBA::new(
        channel(4.076_742, -3.307_712, 0.230_97),
        channel(-1.268_438, 2.609_757, -0.341_319),
        channel(-0.004_196, -0.703_419, 1.707_615),
        1.0,
    )
}

/// The contrast between two opaque colours as WCAG measures it, from 1 to 21. Text needs 4.5.
pub fn contrast(one: RGBA, other: RGBA) -> f32 {
    let luminance = |color: RGBA| {
        let [red, green, blue] =
            [color.red(), color.green(), color.blue()].map(|it| it.powf(GAMMA));
        0.2126 * red + 0.7152 * green + 0.0722 * blue
    };
    let ratio = (luminance(one) + 0.05) / (luminance(other) + 0.05);
    ratio.max(1.0 / ratio)
}

/// For text on an opaque fill.
pub fn ink_on(fill: RGBA) -> RGBA {
    const BLACK: RGBA = rgb(0x16141a);
    if contrast(fill, BLACK) > contrast(fill, RGBA::WHITE) { BLACK } else { RGBA::WHITE }
}

pub fn is_dark() -> bool {
    adw::StyleManager::default().is_dark()
}

/// The widget's text colour, faded to `opacity`.
pub fn foreground(widget: &impl IsA<gtk::Widget>, opacity: f32) -> RGBA {
    let color = widget.style_context().color();
    color.with_alpha(color.alpha() * opacity)
}

pub fn accent(widget: &impl IsA<gtk::Widget>) -> RGBA {
    widget.style_context().lookup_color("accent_bg_color").unwrap_or(BLUE)
}

/// About the colour behind tables and graphs, for fading other colours without transparency.
pub fn background() -> RGBA {
    rgb(if is_dark() { 0x1e1e1e } else { 0xffffff })
}

/// For text.
pub fn error() -> RGBA {
    rgb(if is_dark() { 0xff7b63 } else { 0xc01c28 })
}

/// For text.
pub fn warning() -> RGBA {
    rgb(if is_dark() { 0xf8e45c } else { 0x9c6e03 })
}
