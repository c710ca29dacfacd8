# How exports name their columns and spell their cells. Lists are separated by "|".
# A name is only a first guess: a column with any other is judged by its cells.

# The names of the columns that play each role, the best first. Case, spaces and punctuation do not count.
roles:
  station: >-
    station | station id | station code | station no | station number | site no | site id | site code | site number | site
    | MonitoringLocationIdentifier | Location_Identifier | monitoring location id
    | sample.samplingPoint.notation | samplingPoint.notation | sampling point | sample point | sample site | sampling site
    | monitoring station | monitoring site | monitoring location | location id | location code | stn | stn code | unique id
    | monitoringSiteIdentifier | GEMS station number | EMS ID | CdStationMesureEauxSurface | meetpunt identificatie
    | station name | site name | location | location name | messstelle | estación | estacion
    | 断面名称 | 站点名称 | 监测断面 | 监测站点 | 点位名称 | 测站名称 | 站名 | 监测点位 | 采样点 | 站点 | 断面 | 点位 | 站点编码 | 断面编码
  # Taken for the station only where there is no better column and the cells repeat.
  place: >-
    id | name | code | gauge | gage | well | well id | logger | sensor | sensor id | device | device id | buoy | point
    | river | stream | lake | reservoir | waterbody | ort | standort | 河流 | 河流名称
  time: >-
    datetime | timestamp | date and time | sample.sampleDateTime | sample datetime | phenomenonTime | DateTimeStamp
    | ActivityStartDate | ActivityStartDateTime | sample dt | sample date | sampling date | collection date | date sampled
    | phenomenonTimeSamplingDate | startDateTime | collection start
    | date | dates | time | ds | sample time | sampling time | datum | zeitpunkt | zeit | fecha | data
    | 监测时间 | 检测时间 | 采样时间 | 数据时间 | 监测日期 | 采样日期 | 日期 | 时间 | month | week | day
  clock: >-
    ActivityStartTime/Time | Activity_StartTime | sample tm | sample time | sampling time | collection time | time sampled
    | start time | time | time of day | hhmm | clock | hour | uhrzeit | zeit | heure | hora | 时间 | 监测时间 | 采样时间 | 时
  zone: >-
    tz cd | ActivityStartTime/TimeZoneCode | Activity_StartTimeZone | sample start time datum cd
    | time zone | tz | utc offset | 时区
  year: year | years | yr | year4 | jahr | année | año | ano | anno | jaar | år | 年 | 年份 | 년
  quarter: quarter | qtr | quartal | trimestre | 季度
  month: month | monat | mois | mes | mês | mese | maand | 月 | 月份 | 월
  week: week | 周 | 周次
  day: day | tag | jour | día | dia | giorno | dag | 日 | 일
  day_of_year: day of year | doy | julian day | jday | yday | daynum | year day
  minute: minute | 分
  depth: depth
  half_day: am/pm
  variable: >-
    variable | CharacteristicName | Result_Characteristic | determinand.label | determinand.prefLabel | determinand
    | observedPropertyDeterminandLabel
    | parameter | parameter name | variable name | characteristic | analyte | analyte name | constituent | param
    | indicator | measurement | metric | parm cd | parameter cd | parameter code | 监测项目 | 监测指标 | 指标 | 项目 | 参数 | 因子
  value: >-
    value | ResultMeasureValue | Result_Measure | resultObservedValue | result | result va | result value | observation | reading | measurement
    | measured value | concentration | val | wert | messwert | RsAna | valeur | valor | 监测值 | 数值 | 浓度 | 结果 | 值 | data
  unit: >-
    unit | units | ResultMeasure/MeasureUnitCode | Result_MeasureUnit | determinand.unit.label | resultUom | unit of measure
    | result unit | result units | unit name | unit code | uom | einheit | unité | unidad | 单位
  indicator: indicator
  definition: determinand.definition
  fraction: ResultSampleFractionText | Result_SampleFraction | procedureAnalysedMatrix | fraction | sample fraction
  form: MethodSpecificationName | MethodSpeciationName | Result_MethodSpeciation | speciation | method speciation
  statistic: StatisticalBaseCode | Result_StatisticalBase | statistic | statistic id | stat cd
  limit: >-
    DetectionQuantitationLimitMeasure/MeasureValue | DetectionLimit_MeasureA | rpt lev va | procedureLOQValue
    | ResultDetectionQuantitationLimitMeasure | detection limit
    | reporting limit | method detection limit | mdl | lod | loq | 检出限
  limit_unit: >-
    DetectionQuantitationLimitMeasure/MeasureUnitCode | DetectionLimit_MeasureUnitA
    | ResultDetectionQuantitationLimitUnit | detection limit unit
  sample: >-
    sample no | sample number | sample id | sample identifier | sample code | replicate | replicate number | rep
    | ActivityIdentifier | Activity_ActivityIdentifier

# The names of the columns that say where a station is.
places:
  latitude: >-
    latitude | lat | lat dd | dec lat va | decimal latitude | LatitudeMeasure | ActivityLocation/LatitudeMeasure
    | Location_Latitude | breite | latitud | 纬度
  longitude: >-
    longitude | lon | long | lng | lon dd | long dd | dec long va | decimal longitude | LongitudeMeasure
    | ActivityLocation/LongitudeMeasure | Location_Longitude | longitud | 经度
  water: river | river name | stream | lake | reservoir | waterbody | waterbody name | gewässer | río | 河流 | 河流名称
  name: >-
    station name | site name | location name | station nm | MonitoringLocationName | sample.samplingPoint.label
    | 断面名称 | 站点名称
  basin: basin | river basin | catchment | watershed | 流域

# Lines above the header that name the station, as "Site,DCL" or "Plot Title: Creek", the time zone,
# or what a column called value holds.
preamble:
  station: station | station name | station id | site | site name | site id | location | location name | plot title | 站点 | 站点名称
  zone: time zone | time offset
  variable: parameter | parameter name | parameter type name | variable | variable name
  unit: unit | units | unit symbol | unit name

# The patterns below are regular expressions over lower-case text.

# What a column's name suggests. Each must match all its words, or all of them run together.
names:
  label: >-
    (.*\s)?(code|cd|id|identifier|no|nr|num|number|serial|sn|type|date)||(utm|huc|unnamed|time|date)(\s.*|\d+)?
    |(sample\s)?(row|record|line|scan|obs|n)|index|level\s0|historical|provisional\splus|(horizontal|vertical)\sposition
    |elevation(\s(m|ft))?|altitude(\s(m|ft))?|day\sof\sweek|weekday|second|ms|.*timestamp|season
    |.*(序号|编号|编码|代码|类别)
  coordinate: >-
    (.*\s)?(lat|latitude|lon|long|lng|longitude|easting|northing)|(lat|latitude|lon|longitude)(\s.*|\d+)?
    |(x|y)\s?coord\w*|.*(经度|纬度)
  # These describe a station if they stay the same there, and are variables if they change.
  gauge: (water|stream|well|lake|channel)\s?depth.*|elevation.*|index
  uncertainty: .*\s(exp\s)?uncert(ainty)?
  depth: >-
    (activity|result|sample|sampling|samp|sensor|sonde|instrument|measurement|collection|start|upper|top|actual|nominal
    |vertical|transducer|corrected|c|proben|mess|entnahme|parameter|de)*
    (depth|dep|tiefe|profondeur|profondità|profundidade?|diepte|djup|dybde|(näyte)?syvyys|głębokość|глубина|(采样)?深度|水深|수심)
    (height|measure|value|range|interval|of|de|sample|muestreo|prélèvement|below|surface|in|m|meters?|metres?|ft|feet|cm)*|z
  other_depth: >-
    (activity|total|bottom|max|maximum|mean|water|column|station|site|lake|stream|channel|well|lower|end)+depth
    (height|measure|value|in|m|meters?|metres?|ft|feet|cm)*|depth(to|of)?(bottom|water\s?column|total|max)\w{0,2}
  layer: .*(layer|stratum|depth|position|水层|层次).*
  place: >-
    .*(station|site|location|(sampl\w*|monitoring)\s?point|position|transect|sensor|sonde|lake|river|stream|creek|pond|well
    |beach|outfall|borehole|lieu|stazione|sitio|paikka|stelle|estaci[oó]n|estação|ponto|punto|locatie|meetpunt|站|断面|点位|地点|측정소|지점)s?
    \s?(id|identifier|code|no|number|name|label|description|名称?|명)?
  water: (lake|river|stream|creek|pond|reservoir|water\s?body|estuary|bay)\s?(id|code|name)?
  identifier: .*(id|identifier|code|name|\sno)
  replicate: .*(rep|replicate|dup|duplicate)\s?(no|number|id)?
  variable: .*(param|determinand|analyte|variable|substance|characteristic|constituent|chemical|compound|pollutant|contaminant|stoff|项目|指标).*
  value: .*(value|valeur|valor|waarde|wert|result|resultaat|conc|值).*
  flags: >-
    (.*\s)?(qualifiers?|flags?|qf|qc|qa|qaqc|sign|censored|censor(ing)?|non\s?detect|remarks?)(\s(cd|code|notation))?
    |(flags?|qf|qc)\s.*|(result\s|value\s)operator|data\squality|quality\scode|符号
  # About something other than the sample itself.
  aside: >-
    (.*\s)?(lab\s?info|analysis|analy[sz]ed|prep\w*|received|entered|modified|updated|change|end|limit|precision|accuracy
    |uncertainty|bias|location|lat|latitude|longitude|depth|weight|duration|effort)(\s.*)?
  # These differ between samples of the same water.
  detail: >-
    (.*\s)?(methods?|methode|lab|laboratory|analy\w*|comments?|notes?|remarks?|project|programm?e?|org|organi[sz]ation
    |agency|provider|purpose|status|conditions?|event|weather|wetter|météo|clima|sky|clouds?|wind|rain|tide|season|colou?r|odou?r|class
    |category|grade|sampler|sampled\sby|operator|observer|collect(or|ed|ion)|crew|technician|equipment|precision|accuracy
    |limit|prep\w*|date|time|month|year|day|weekday|file|batch|bottle|cruise|scheme|context|datum|url|approv\w*|dup
    |duplicate|replicate|rep|cas|pcode|notation|cd|(activity|value|measure|site|station|location)\stype|quality
    |user\ssupplied|(result|measure)\s(id|identifier))(\s.*)?|usgsp\s?code|.*(类别|情况|备注|天气|方法)
  # These make a result another quantity.
  basis: .*(basis|taxon|taxonomic|species).*

# What is added to a column's name, at either end, to name the column that goes with it.
affixes:
  flags: >-
    cd|code|flags?|f|q|qc|qa|qaqc|(final|range|step|null|gap|spike|persistence|alpha|beta)?\s?qf(\ssci\srvw)?|qual|qualifier
    |qc\sflag|qc\sagg|quality(\scode|\sflag)?|remarks?|rmk|sign|cens|censored|censor|bdl|nd|non\s?detect|status|标识|标记
  unit: units?|uom|单位
  limit: mdl|lod|loq|dl|rl|(detection|reporting)\slimit|检出限

cells:
  missing: \W*|na|n/a|n\.a\.|nan|null|none|nil|missing|no\sdata|\#n/a|<na>|nat
  below: \*?(not\sdetected|non.?detect(ed)?|present(\s<\s?ql)?)|<\s*[^\W\d][\w.\s]*|n\.?d\.?|n\.n\.|b\.?d\.?l\.?|bql|bl[do]q?|lo[dq]|below\s.*|未检出|低于检出限
  above: '>\s*[^\W\d][\w.\s]*|\*?present\s>\s?ql|tntc'
  # What gives a column away, whatever it is called.
  sign: >-
    [<>]=?|[≤≥]|[<>]\s*[a-z]{2,4}|nd|n\.d\.|bdl|bql|not\sdetected|\*?non.?detect(ed)?|less\sthan|未检出
    |below\s.*(detect|limit).*|[^<>]*<[^<>\d]*(d[eé]tect|quanti|limit|grenz)[^<>]*
  rejected: rejected|invalid|suspect
  unit: '[^\d/][^/]{0,14}/\s?(100\s?)?(m?l|d?m3|cm|kg|s)\b'
  length: m|cm|ft|feet|meters?|metres?
  fraction: total|dissolved|filtered|unfiltered|total\srecoverable|particulate|suspended
  layer: >-
    (near[\s-]?)?(surface|sub-?surface|top|upper|shallow|mid|middle|mid-?depth|midwater|bottom|lower|deep|bed)(\swater)?
    |(epi|meta|hypo)(limnion)?|[smb]|[ab]p|oberfläche|grund|fond|superficie|fondo|fundo|表层?|中层?|底层?
  replicate: (.*[\s-])?(dup|duplicate|rep|replicate|split|routine)([\s\d-].*)?
  form: as\s(n|p|no[23]|nh[34]|po4|caco3)
  no_place: >-
    (true|false|yes|no|y|n|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?|spring|summer|autumn|fall|winter|wet|dry
    |(pre|post)?.?monsoon|day|night|am|pm|excellent|(very\s)?(good|poor|bad|high|low)|fair|moderate|medium|normal|(un)?safe
    |劣?[ivx]{1,3}类?|jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|(sept|nov|dec)(ember)?|oct(ober)?)$

# Dates, once every separator is a hyphen.
dates:
  plain: "%Y-%m-%d | %d-%b-%Y | %b-%d-%Y | %Y-%b-%d | %d-%b-%y | %Y-%m | %m-%Y | %b-%Y | %Y"
  day_first: "%d-%m-%Y | %d-%m-%y"
  month_first: "%m-%d-%Y | %m-%d-%y"

# How the months begin in Dutch, French, German, Italian, Portuguese, Spanish and the Nordic languages.
months: {
  jan: jan|ene|gen|jän, feb: feb|fev|fév, mar: mar|mär|mrz|mrt|maa, apr: apr|abr|avr, may: may|mai|mag|mei|maj,
  jun: jun|juin|giu, jul: jul|juil|lug, aug: aug|ago|aoû|aou, sep: sep|set, oct: oct|okt|out|ott, nov: nov,
  dec: dec|déc|dez|dic|des
}

# Hours ahead of UTC.
zones: {
  z: 0, utc: 0, gmt: 0, wet: 0, west: 1, bst: 1, cet: 1, cest: 2, mez: 1, mesz: 2, eet: 2, eest: 3, hkt: 8, jst: 9,
  awst: 8, acst: 9.5, acdt: 10.5, aest: 10, aedt: 11, nzst: 12, nzdt: 13, gst: 10, chst: 10,
  nst: -3.5, ndt: -2.5, ast: -4, adt: -3, est: -5, edt: -4, cst: -6, cdt: -5, mst: -7, mdt: -6, pst: -8, pdt: -7,
  akst: -9, akdt: -8, hst: -10, hast: -10, hadt: -9, sst: -11
}
