//! SEG-Y as an array of shape (traces, samples), through `giga-segy-in` and `giga-segy-out`.
//!
//! Bytes are touched here only where version 0.5 of these departs from the standard. Their offsets
//! count from 0, and the standard's from 1.

use std::io::{Read, Write};

use giga_segy_in::convert_headers::HeaderFromBytes;
use giga_segy_in::enums::{FixedLengthTraces, MeasurementSystem, SampleFormatCode, TraceIdCode};
use giga_segy_in::{BinHeader, SegyFile, SegySettings, TraceHeader};
use giga_segy_out::create_headers::{CreateBinHeader, CreateTraceHeader};
use ndarray::{Array2, ArrayD, ArrayViewD};

use super::arrays::{room_for, unsigned};
use crate::common::Outcome;

const TEXT: usize = 3200;
const FILE_HEADER: usize = TEXT + 400;
const TRACE_HEADER: usize = 240;

/// Reads a file of `length` bytes. Samples of any format are rounded to `f32`.
pub fn read(file: impl Read, length: u64) -> Outcome<ArrayD<f64>> {
    let mut bytes = Vec::new();
    file.take(length).read_to_end(&mut bytes)?;
    if bytes.len() <= FILE_HEADER + TRACE_HEADER {
        return Err("it is not SEG-Y, or is cut short: it has no room for a trace".into());
    }
    // Few files carry the mark of their byte order, but every format code is below 256.
    let little_endian = bytes[3224] != 0;
    let mut settings = SegySettings::default();
    settings.set_override_to_le(little_endian);
    let header = BinHeader::from_bytes(&bytes[TEXT..FILE_HEADER], &settings)
        .map_err(|cause| format!("it is not SEG-Y: {cause}"))?;
    let (samples, least) = simplify(&mut bytes, &header)?;

    let format = header.sample_format_code;
    let stride = TRACE_HEADER + samples * format.datum_byte_length();
    let (traces, rest) = (
        bytes[FILE_HEADER..].len() / stride,
        bytes[FILE_HEADER..].len() % stride,
    );
    // The crate drops a cut trace in silence.
    if rest > 0 || (traces as u64) < least {
        return Err(format!(
            "it is cut short, or its traces differ in length: it has {traces} traces of {samples} \
             samples and {rest} bytes more, and its binary header counts {least} traces"
        )
        .into());
    }
    // It takes IBM floats as big-endian, whatever the settings.
    if little_endian && format == SampleFormatCode::IbmFloat32 {
        for trace in bytes[FILE_HEADER..].chunks_mut(stride) {
            trace[TRACE_HEADER..]
                .chunks_mut(4)
                .for_each(<[u8]>::reverse);
        }
    }
    // It fails on a trace with a coordinate near `i32::MAX`, or drops it.
    let unreadable = "it has a trace header with a coordinate out of range";
    let segy = SegyFile::open(bytes, settings).map_err(|cause| format!("{unreadable}: {cause}"))?;
    if segy.trace_count() != traces {
        return Err(unreadable.into());
    }

    // Not against `samples`: cropping often leaves the old count in every trace's header.
    let counts = segy
        .traces_iter()
        .map(|t| t.get_header().no_samples_in_trace);
    let mut counts = counts.filter(|&count| count > 0);
    if let Some(first) = counts.next()
        && let Some(other) = counts.find(|&count| count != first)
    {
        return Err(format!("its traces differ in length: {first} and {other} samples").into());
    }
    let mut values = room_for(traces * samples)?;
    for trace in 0..traces {
        let trace = (segy.get_trace_data_as_f32(trace))
            .map_err(|_| format!("its sample format {format} is not supported"))?;
        values.extend(trace.into_iter().map(f64::from));
    }
    Ok(Array2::from_shape_vec((traces, samples), values)?.into_dyn())
}

/// Brings a file into the form that the crate reads rightly: no extended headers, and traces of
/// one stated length. Returns that length, and the least number of traces in a whole file.
fn simplify(bytes: &mut Vec<u8>, header: &BinHeader) -> Outcome<(usize, u64)> {
    let little_endian = header.binary_flag_direction_is_le;
    let field = |at: usize, size: usize| unsigned(&bytes[at..at + size], little_endian);

    // The crate knows none of revision 2's fields. Some writers swap major and minor revision.
    let is_second = matches!(header.segy_revision_number, [2, 0 | 1] | [0 | 1, 2]);
    let [long_samples, extra_headers, file_traces, trailers] =
        [(3268, 4), (3506, 4), (3512, 8), (3528, 4)]
            .map(|(at, size)| if is_second { field(at, size) } else { 0 });
    if extra_headers > 0 || trailers > 0 {
        return Err("it has extra trace headers or a trailer: save it as revision 1".into());
    }
    // It looks for this count in the wrong place.
    let Ok(texts) = usize::try_from(field(3504, 2) as i16) else {
        return Err("its number of extended text headers is left open: state it".into());
    };
    let start = FILE_HEADER + texts * TEXT;
    if bytes.len() <= start + TRACE_HEADER {
        return Err(format!("it has no traces after its {texts} extended text headers").into());
    }
    // Many writers fill in only one of the counts of samples.
    let counts = [
        long_samples,
        header.no_samples.into(),
        field(start + 114, 2),
    ];
    let samples = counts.into_iter().find(|&count| count > 0).unwrap_or(0);
    let Ok(samples @ 1..) = u16::try_from(samples) else {
        return Err("its traces have no samples, or more than 65535: use .npy".into());
    };

    let to_bytes = if little_endian {
        u16::to_le_bytes
    } else {
        u16::to_be_bytes
    };
    bytes.drain(FILE_HEADER..start);
    bytes[0] = b'C'; // or the text may be taken for a tape label
    bytes[3220..3222].copy_from_slice(&to_bytes(samples));
    bytes[3502..3504].copy_from_slice(&to_bytes(FixedLengthTraces::Yes as u16));
    bytes[3504..3510].fill(0);
    // A cut between two traces shows only against these counts.
    let ensemble = (header.no_traces as i16).max(0) as u64;
    Ok((samples.into(), ensemble.max(file_traces)))
}

/// The distance between two samples of a trace.
pub enum Interval {
    Seconds(f64),
    Metres(f64),
}

/// The traces and samples of `shape`, if a file can hold them.
pub fn dimensions(shape: &[usize]) -> Outcome<[usize; 2]> {
    const MOST_TRACES: usize = i32::MAX as usize;
    let limit = match *shape {
        [traces @ 1..=MOST_TRACES, samples @ 1..=65535] => return Ok([traces, samples]),
        [1..=MOST_TRACES, samples] => format!("1 to 65535 samples in a trace, not {samples}"),
        [traces, _] => format!("1 to {MOST_TRACES} traces, not {traces}"),
        _ => format!("2 axes, not the shape {shape:?}"),
    };
    Err(format!("SEG-Y holds {limit}: use .npy").into())
}

/// Writes revision 1, with big-endian IEEE floats of 4 bytes.
pub fn write(mut file: impl Write, values: ArrayViewD<f64>, interval: Interval) -> Outcome {
    let [traces, samples] = dimensions(values.shape())?;
    // Depth is in millimetres by custom, so that what shows milliseconds shows metres.
    let (ticks, exact) = match interval {
        Interval::Seconds(dt) => (dt * 1e6, format!("SAMPLE INTERVAL {dt:?} S")),
        Interval::Metres(h) => (h * 1e3, format!("SAMPLE AND TRACE INTERVAL {h:?} M")),
    };
    // Readers take these fields as signed, and zero as unknown. The text has the exact interval.
    let or_unknown = |n: usize| if n <= i16::MAX as usize { n as u16 } else { 0 };
    let ticks = or_unknown(ticks.round() as usize);

    let (count, samples) = (or_unknown(traces), samples as u16);
    let mut header = BinHeader::new(count, ticks, samples, SampleFormatCode::Float32);
    header.measurement_system = MeasurementSystem::Meters;
    header.segy_revision_number = [1, 0];
    header.fixed_length_trace_flag = FixedLengthTraces::Yes;
    let (settings, text) = (SegySettings::default(), text_header(&exact));
    let mut segy = giga_segy_out::SegyFile::to_writer(Vec::new(), settings, text, header, None)?;
    // The crate writes ASCII, which segyio garbles, and its mark of the byte order is backwards.
    for byte in &mut segy.writer[..TEXT] {
        *byte = encoding8::ascii::to_ebcdic(*byte);
    }
    segy.writer[3296..3300].fill(0);

    for (trace, place) in values.outer_iter().zip(1..) {
        let header = TraceHeader {
            trace_sequence_on_line: place,
            trace_sequence_in_file: place,
            field_record_no: 1,
            trace_no: place,
            trace_identification_code: TraceIdCode::TimeDomainSeismic,
            no_samples_in_trace: samples,
            sample_interval_of_trace: ticks,
            ..CreateTraceHeader::default()
        };
        segy.add_trace(header, None, trace.iter().map(|&v| v as f32).collect())?;
        file.write_all(&std::mem::take(&mut segy.writer))?;
    }
    Ok(())
}

/// Forty lines of 80 characters.
fn text_header(interval: &str) -> String {
    let lines = (1..=40).map(|line| {
        let text = match line {
            1 => "FERROGRID SEISMIC EXAMPLE",
            2 => interval,
            39 => "SEG Y REV1",
            40 => "END TEXTUAL HEADER",
            _ => "",
        };
        format!("C{line:2} {text:76.76}")
    });
    lines.collect()
}
