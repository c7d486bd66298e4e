"""The hour-by-day heat map and the plot of daily activity."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from protolab.common.report import format_count
from protolab.domain.records import SoundClass
from protolab.gui.widgets import theme
from protolab.gui.widgets.text import format_tooltip
from protolab.viewmodels.reporting import Activity

_HOUR_TICKS = [[(hour, f"{hour:02}:00") for hour in range(0, 25, 6)]]
_MAX_DATE_TICKS = 5
_MAX_CURVES = 30


class _ReportPlot(pg.PlotWidget):
    def __init__(self, name: str) -> None:
        super().__init__(background=theme.colours.surface, enableMenu=False)
        self.setAccessibleName(name)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        for side in ("left", "bottom"):
            self.getAxis(side).setPen(theme.colours.border)
            self.getAxis(side).setTextPen(theme.colours.muted)


class HeatMap(_ReportPlot):
    """Events per recorded hour. Hours without effort are blank, and differ from zero counts."""

    def __init__(self) -> None:
        super().__init__("Events by hour and day")
        self._activity: Activity | None = None
        self.image = pg.ImageItem(axisOrder="col-major")
        self.addItem(self.image)
        self.getAxis("left").setTicks(_HOUR_TICKS)
        zero_colour = QColor(theme.colours.border)
        colour_map = pg.ColorMap([0, 1], [zero_colour, QColor(theme.colours.accent)])
        self._colour_bar = pg.ColorBarItem(colorMap=colour_map, interactive=False, width=10)
        self._colour_bar.setImageItem(self.image, insert_in=self.getPlotItem())
        self._colour_bar.axis.setTextPen(theme.colours.muted)
        self._colour_bar.axis.setWidth(40)
        self.scene().sigMouseMoved.connect(self._update_tooltip)

    def show_activity(self, activity: Activity) -> None:
        self._activity, rates, day_count = activity, activity.get_daily_rates(), len(activity.dates)
        self.image.setImage(rates, autoLevels=False)
        self.image.setRect(QRectF(0, 0, day_count, 24))
        self._colour_bar.setLevels((0, max(1.0, float(np.nan_to_num(rates).max()))))
        dates: list[date] = activity.dates.tolist()
        indexes = range(0, day_count, -(-day_count // _MAX_DATE_TICKS))
        suffix = "" if dates[0].year == dates[-1].year else " %Y"
        labels = [(i + 0.5, f"{dates[i].day} {dates[i]:%b{suffix}}") for i in indexes]
        self.getAxis("bottom").setTicks([labels])
        self.setRange(xRange=(0, day_count), yRange=(-0.8, 24.8), padding=0)

    def _update_tooltip(self, position: QPointF) -> None:
        point, activity, text = self.getViewBox().mapSceneToView(position), self._activity, ""
        if activity and 0 <= point.x() < len(activity.dates) and 0 <= point.y() < 24:
            cell = int(point.x()), int(point.y())
            text = f"{activity.dates[cell[0]]} {cell[1]:02}:00: "
            if seconds := activity.recorded_seconds[cell]:
                events = format_count(int(activity.counts[cell].sum()), "event")
                text += f"{events} in {seconds / 60:.3g} min"
            else:
                text += "not recorded"
        self.setToolTip(format_tooltip(text))


class DailyActivityPlot(_ReportPlot):
    """A curve for each class, with gaps at the hours that were never recorded."""

    def __init__(self) -> None:
        super().__init__("Daily activity")
        self.getAxis("bottom").setTicks(_HOUR_TICKS)
        self.showGrid(y=True, alpha=0.3)

    def show_activity(self, activity: Activity, classes: Sequence[SoundClass]) -> None:
        self.clear()
        rates = activity.get_hourly_rates()
        for index in np.argsort(-np.nansum(rates, 1))[:_MAX_CURVES]:
            colour = classes[index].colour
            self.plot(
                np.arange(24) + 0.5,
                rates[index],
                pen=pg.mkPen(colour, width=2),
                symbolBrush=colour,
                symbolPen=None,
                symbolSize=7,
                connect="finite",
                antialias=True,
            )
        highest = float(np.nan_to_num(rates).max(initial=1))
        self.setRange(xRange=(-1.5, 25.5), yRange=(-0.04 * highest, 1.08 * highest), padding=0)
